"""Call the user's own function with the request's values that match its parameters."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import sys
from pathlib import Path
from typing import Any, Callable


def load_handler(settings: dict[str, Any]) -> Callable[[dict[str, Any]], Any]:
    source_path = Path(settings["file"])
    if settings["module"]:
        module = importlib.import_module(settings["module"])
    else:
        spec = importlib.util.spec_from_file_location(source_path.stem, source_path)
        assert spec
        assert spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(source_path.stem, module)
        spec.loader.exec_module(module)
    function = getattr(module, settings["function"])
    return lambda request: function(**select_arguments(function, request, settings["options"]))


def select_arguments(
    function: Callable[..., Any], request: dict[str, Any], options: dict[str, Any]
) -> dict[str, Any]:
    """Return the keyword arguments for `function`: the values that it accepts, and `options`.

    Raise TypeError if it has no parameter for the text or the knob.
    """
    parameters = inspect.signature(function).parameters
    has_kwargs = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    request_values = dict(request)
    knob_names = request_values.pop("knob_names")
    arguments = {
        name: value for name, value in request_values.items() if has_kwargs or name in parameters
    }
    if "text" not in arguments:
        raise TypeError("the function needs a parameter named text")
    arguments.update(options)
    # `alpha=1.0, **kwargs` would accept the knob, but ignore it as silently as `alpha=1.0` alone.
    has_unset_float = any(
        name not in arguments and isinstance(parameter.default, float)
        for name, parameter in parameters.items()
    )
    has_knob_parameter = any(name in parameters for name in knob_names)
    receives_knob = has_knob_parameter or (has_kwargs and not has_unset_float)
    if request_values["knob"] is not None and not receives_knob:
        raise TypeError(
            f"the function has no parameter named {' or '.join(knob_names)}, so the tiers never "
            "reach it. Set knob in the config to the parameter's name"
        )
    return arguments
