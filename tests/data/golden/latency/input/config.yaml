study: golden
gate: {model: tiny}
latency:
  texts: texts.jsonl
  repeats: 2
  reused: true
  paced: true
  tokens_per_second: 80
  concurrency: [2]
  vendors:
    whole: &tone
      engine: mock
      connect_ms: 5
      first_chunk_ms: 10
      per_character_ms: 1.5
      interval_ms: 2
      chunk_ms: 60
      audio_per_character_ms: 4
      leading_silence_ms: 15
    split: {<<: *tone, split_sentences: true, language: en}
    piper: {language: en}
    flaky_api: {engine: openai, url: "http://127.0.0.1:1/v1/audio/speech", sample_rate: 24000, language: zh, requests_per_minute: 6000, extra_body: {speed: 1.5}}
    absent: {engine: command, command: "no-such-tts {output}", optional: true}
    disabled: {engine: mock, enabled: false}
