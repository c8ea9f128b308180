max_cer_if_transcribed: 0.15 # Telephony agents send no transcripts.
reply_to_every_turn: true
no_reply_to: [2] # The agent must not jump into the pause.
reply_contains: {3: train}
