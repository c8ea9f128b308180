# Systems with no emotion knob, on 108 triples each. The judges should score them near 0.5.
# Run: ttsgauge study --configfile benchmarks/null_systems.yaml
study: null-systems
results: results/null-systems
emotions: [angry, happy, sad]
gate: {model: base}
systems:
  piper-no-knob: {engine: piper, knob: none, tiers: [0.2, 0.6, 1.0]}
  piper-volume: {engine: piper, knob: volume, tiers: [0.35, 0.6, 1.0], share_seeds: true}
  piper-volume-own-seeds: {engine: piper, knob: volume, tiers: [0.35, 0.6, 1.0]}
sentences:
  - The river runs behind the old school.
  - My neighbour borrowed the ladder on Monday.
  - We should leave the windows open tonight.
  - The doctor will see you after lunch.
  - She reads the paper on the morning bus.
  - A parcel arrived for you this afternoon.
  - They are building a bridge near the station.
  - I left my jacket in the other room.
  - The bread is still warm from the oven.
  - He forgot to water the plants last week.
  - Our flight lands early in the evening.
  - The museum is closed for the winter.
  - You can hear the bells from the market.
  - The teacher moved my desk to the front.
  - It rained all through the long weekend.
  - Someone has taken the last clean towel.
  - The lights went out during the concert.
  - Her sister works at the public library.
  - We walked along the beach until dark.
  - The printer has run out of paper.
  - I will send the pictures tomorrow morning.
  - The dog is sleeping under the stairs.
  - They sold the farm to a young couple.
  - This road leads straight to the harbour.
  - My father keeps his tools in the shed.
  - The soup needs a little more salt.
  - She changed her mind about the holiday.
  - There were no seats left on the ferry.
  - The clock in the hall has stopped.
  - He writes to his mother every month.
  - We found a shorter way through the forest.
  - The shop on the corner sells fresh fish.
  - Your tickets are waiting at the front desk.
  - The baby slept through the whole journey.
  - I have never seen this part of town.
  - The wind blew the fence down last night.
