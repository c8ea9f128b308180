# JSON Schema of a study's config; docs/configuration.md explains each key.
# Each engine and judge adds the schema of its own settings, from its own file.
type: object
additionalProperties: false
required: [study]
properties:
  study: {type: string, minLength: 1}
  results: {type: string, minLength: 1, default: results}
  language: {enum: [en, zh], default: en}
  emotions:
    type: array
    items: &name {type: string, minLength: 1}
    minItems: 1
    default: [angry, happy, sad, surprise]
  sentences: {type: [string, array], items: {type: string}}
  encoding: *name
  seed: {type: integer, minimum: 0, default: 0}
  share_seeds: {type: boolean, default: false}
  trial: {type: boolean, default: false}
  shard_size: {type: integer, minimum: 1}
  cannot_run: {type: array, uniqueItems: true, default: []}
  corpus:
    type: object
    additionalProperties: false
    required: [type, path]
    properties:
      type: {type: string}
      path: *name
      speakers:
        type: object
        additionalProperties: false
        properties: {en: *name, zh: *name}
        default: {}
  scales: *name
  gate:
    description: "Give its keys, as in gate: {enabled: false}."
    type: object
    additionalProperties: false
    default: {}
    properties:
      enabled: {type: boolean, default: true}
      max_cer: {type: number, minimum: 0, maximum: 1, default: 0.15}
      model:
        type: [string, object]
        additionalProperties: false
        properties: {en: *name, zh: *name}
        default: {}
      decoding: {enum: [fast, full], default: fast}
      gpu: {type: boolean, default: true}
      batch_size: {type: integer, minimum: 1, maximum: 256, default: 16}
  judges: {type: array, items: {type: string}, minItems: 1, uniqueItems: true, default: [ra, graded, loudness]}
  primary_judge: {type: string}
  systems: {type: object, additionalProperties: {type: object}, default: {}}
  latency:
    type: object
    additionalProperties: false
    required: [vendors]
    properties:
      vendors: {type: object, additionalProperties: {type: object}}
      texts: *name
      repeats: {type: integer, minimum: 1, maximum: 1000, default: 3}
      warmups: {type: integer, minimum: 0, maximum: 100, default: 1}
      reused: {type: boolean, default: false}
      paced: {type: boolean, default: false}
      tokens_per_second: {type: number, minimum: 1, maximum: 10000, default: 30}
      concurrency:
        type: array
        items: {type: integer, minimum: 1, maximum: 256}
        uniqueItems: true
        default: []
      folder: {enum: [latency, .], default: latency}
  dialogue: # It also takes the keys of a test_config.json.
    description: "Give its keys, or write dialogue: {} for the bundled templates and reference agent."
    type: object
    additionalProperties: false
    properties:
      templates: *name
      test_set: *name
      play: {type: boolean, default: true}
      server: *name
      url: *name
      api_key: {}
      python: *name
      reference:
        type: object
        additionalProperties: false
        default: {}
        properties: {asr: {type: string, default: base}}
      cases: {type: array, items: *name, default: []}
      repeats: {type: integer, minimum: 1, maximum: 1000, default: 1}
      resume: {type: boolean, default: false}
      timeout: {type: number, exclusiveMinimum: 0, maximum: 3600, default: 20}
      load_timeout: {type: number, exclusiveMinimum: 0, maximum: 86400, default: 600}
      folder: {enum: [dialogue, .], default: dialogue}

$defs:
  any_system:
    enabled: {type: boolean, default: true}
    group: {type: string, default: ""}
    control: {type: string, default: ""}
    highlight: {type: boolean, default: false}
    language: {enum: [en, zh]}
  vendor:
    optional: {type: boolean, default: false}
  manifest_system:
    manifest: *name
    listed_as: *name
  engine_system:
    engine: {type: string}
    emotions: {type: array, items: *name, minItems: 1}
    tiers:
      description: &tiers >-
        Write up to three values in brackets, as in [0.5, 0.75, 1.0], or the word prompts. Further
        values go under extra_knobs.
      type: [array, object, string]
      if: {type: string}
      then: {enum: [prompts], description: *tiers}
      items: &knob {type: [number, string]}
      minItems: 1
      maxItems: 3
      minProperties: 1
      additionalProperties: false
      properties: {weak: *knob, medium: *knob, strong: *knob}
    extra_knobs: {type: array, items: {type: number}, default: []}
    prompt: {type: string}
    requests_per_minute: {type: number, minimum: 0.1}
    split_sentences: {type: boolean, default: false}
    max_restarts: {type: integer, minimum: 0, default: 20}
    references:
      type: object
      additionalProperties:
        type: [string, object]
        additionalProperties: false
        required: [file]
        properties: {file: *name, text: {type: string}}
    share_seeds: {type: boolean}
