max_cer_if_transcribed: 0.15 # Telephony agents send no transcripts.
max_stop_ms: 800
reply_to_every_turn: true
