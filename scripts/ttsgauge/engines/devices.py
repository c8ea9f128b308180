"""Check and log the device of a system's model, before it is loaded."""

from ttsgauge.core.logging import get_logger
from ttsgauge.engines.model_variables import get_process_variables
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.settings import EngineSettings, ProcessSettings
from ttsgauge.workers.gpu import DeviceRequest

logger = get_logger(__name__)


def create_device_request(title: str, settings: EngineSettings) -> DeviceRequest | None:
    """Return None if the engine never uses a GPU. `title` names the model in messages."""
    if not isinstance(settings, ProcessSettings):
        return None
    engine_class = get_engine_class(settings.engine)
    try:
        interpreter = engine_class.find_python(settings)
        variables = get_process_variables(settings)
    except ValueError:
        # The preflight, or opening the engine, reports the missing program or variable.
        return None
    is_user_code = engine_class.get_environment(settings) is None
    return DeviceRequest(title, settings.gpu, interpreter, "gpu: false", is_user_code, variables)


def log_engine_device(title: str, settings: EngineSettings) -> None:
    """Log the model's device. Raise UnusableGpuError if its environment cannot use the GPU."""
    if request := create_device_request(title, settings):
        request.log_device()
    elif get_engine_class(settings.engine).get_weight_source(settings):
        logger.info("%s runs on the CPU", title)
