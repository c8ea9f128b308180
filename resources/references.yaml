# The works that the tables and the methods can cite, by BibTeX key. The prefix keeps the keys apart
# from those of a user's own bibliography.
#
# `type` is the BibTeX entry type, and the other keys are its fields, as plain text. An author is
# "Family, Given", an organization's name, or "others".

# The protocol, judges, recognizers, corpora and quality models

eit_li2026emorl:
  type: inproceedings
  author: ["Li, Haoxun", "Liu, Yu", "Sun, Yuqing", "Shi, Hanlei", "Qu, Leyuan", "Li, Taihao"]
  title: "EMORL-TTS: Reinforcement Learning for Fine-Grained Emotion Control in LLM-based TTS"
  booktitle: Proc. ICASSP
  pages: 17272–17276
  year: 2026
  eprint: "2510.05758"

eit_parikh2011relative:
  type: inproceedings
  author: ["Parikh, Devi", "Grauman, Kristen"]
  title: Relative Attributes
  booktitle: Proc. ICCV
  pages: 503–510
  year: 2011
  doi: 10.1109/ICCV.2011.6126281

eit_zhou2023intensity:
  type: article
  author: ["Zhou, Kun", "Sisman, Berrak", "Rana, Rajib", "Schuller, Björn W.", "Li, Haizhou"]
  title: Emotion Intensity and its Control for Emotional Voice Conversion
  journal: IEEE Transactions on Affective Computing
  volume: 14
  number: 1
  pages: 31–48
  year: 2023
  doi: 10.1109/TAFFC.2022.3175578
  eprint: "2201.03967"

eit_eyben2010opensmile:
  type: inproceedings
  author: ["Eyben, Florian", "Wöllmer, Martin", "Schuller, Björn"]
  title: "openSMILE: The Munich Versatile and Fast Open-Source Audio Feature Extractor"
  booktitle: Proc. ACM Multimedia
  pages: 1459–1462
  year: 2010

eit_wagner2023dawn:
  type: article
  author: ["Wagner, Johannes", "Triantafyllopoulos, Andreas", "Wierstorf, Hagen", "Schmitt, Maximilian",
    "Burkhardt, Felix", "Eyben, Florian", "Schuller, Björn W."]
  title: "Dawn of the Transformer Era in Speech Emotion Recognition: Closing the Valence Gap"
  journal: IEEE Transactions on Pattern Analysis and Machine Intelligence
  volume: 45
  number: 9
  pages: 10745–10759
  year: 2023

eit_radford2023whisper:
  type: inproceedings
  author: ["Radford, Alec", "Kim, Jong Wook", "Xu, Tao", "Brockman, Greg", "McLeavey, Christine", "Sutskever, Ilya"]
  title: Robust Speech Recognition via Large-Scale Weak Supervision
  booktitle: Proc. ICML
  pages: 28492–28518
  year: 2023
  eprint: "2212.04356"

eit_gao2022paraformer:
  type: inproceedings
  author: ["Gao, Zhifu", "Zhang, ShiLiang", "McLoughlin, Ian", "Yan, Zhijie"]
  title: "Paraformer: Fast and Accurate Parallel Transformer for Non-autoregressive End-to-End Speech Recognition"
  booktitle: Proc. Interspeech
  pages: 2063–2067
  year: 2022
  doi: 10.21437/Interspeech.2022-9996

eit_cao2014cremad:
  type: article
  author: ["Cao, H.", "Cooper, D. G.", "Keutmann, M. K.", "Gur, R. C.", "Nenkova, A.", "Verma, R."]
  title: "CREMA-D: Crowd-sourced Emotional Multimodal Actors Dataset"
  journal: IEEE Transactions on Affective Computing
  volume: 5
  number: 4
  pages: 377–390
  year: 2014
  doi: 10.1109/TAFFC.2014.2336244

eit_zhou2022esd:
  type: article
  author: ["Zhou, Kun", "Sisman, Berrak", "Liu, Rui", "Li, Haizhou"]
  title: "Emotional Voice Conversion: Theory, Databases and ESD"
  journal: Speech Communication
  volume: 137
  pages: 1–18
  year: 2022
  eprint: "2105.14762"

eit_stahl2025distillation:
  type: inproceedings
  author: ["Stahl, Benjamin", "Gamper, Hannes"]
  title: Distillation and Pruning for Scalable Self-Supervised Representation-Based Speech Quality Assessment
  booktitle: Proc. ICASSP
  year: 2025
  doi: 10.1109/ICASSP49660.2025.10888007
  eprint: "2502.05356"

eit_wan2018ge2e:
  type: inproceedings
  author: ["Wan, Li", "Wang, Quan", "Papir, Alan", "Lopez Moreno, Ignacio"]
  title: Generalized End-to-End Loss for Speaker Verification
  booktitle: Proc. ICASSP
  pages: 4879–4883
  year: 2018
  eprint: "1710.10467"

# Models that have an engine

eit_chen2024emoknob:
  type: inproceedings
  author: ["Chen, Haozhe", "Chen, Run", "Hirschberg, Julia"]
  title: "EmoKnob: Enhance Voice Cloning with Fine-Grained Emotion Control"
  booktitle: Proc. EMNLP
  pages: 8170–8180
  year: 2024
  eprint: "2410.00316"

eit_cho2024emosphere:
  type: inproceedings
  author: ["Cho, Deok-Hyeon", "Oh, Hyung-Seok", "Kim, Seung-Bin", "Lee, Sang-Hoon", "Lee, Seong-Whan"]
  title: >-
    EmoSphere-TTS: Emotional Style and Intensity Modeling via Spherical Emotion Vector for Controllable
    Emotional Text-to-Speech
  booktitle: Proc. Interspeech
  pages: 1810–1814
  year: 2024
  doi: 10.21437/Interspeech.2024-398

eit_cho2025emospherepp:
  type: article
  author: ["Cho, Deok-Hyeon", "Oh, Hyung-Seok", "Kim, Seung-Bin", "Lee, Seong-Whan"]
  title: "EmoSphere++: Emotion-Controllable Zero-Shot Text-to-Speech via Emotion-Adaptive Spherical Vector"
  journal: IEEE Transactions on Affective Computing
  volume: 16
  number: 3
  pages: 2365–2380
  year: 2025
  doi: 10.1109/TAFFC.2025.3561267
  eprint: "2411.02625"

eit_zhou2025indextts2:
  type: misc
  author: ["Zhou, Siyi", "Zhou, Yiquan", "He, Yi", "Zhou, Xun", "Wang, Jinchao", "Deng, Wei", "Shu, Jingchen"]
  title: >-
    IndexTTS2: A Breakthrough in Emotionally Expressive and Duration-Controlled Auto-Regressive Zero-Shot
    Text-to-Speech
  howpublished: arXiv:2506.21619
  year: 2025

eit_resemble2025chatterbox:
  type: misc
  author: [Resemble AI]
  title: Chatterbox-TTS
  year: 2025
  url: https://github.com/resemble-ai/chatterbox

eit_elevenlabs2026api:
  type: misc
  author: [ElevenLabs]
  title: Text to Speech WebSockets API
  year: 2026
  url: https://elevenlabs.io/docs/api-reference/websockets

eit_cartesia2026sonic:
  type: misc
  author: [Cartesia]
  title: "Sonic: Volume, Speed, and Emotion"
  year: 2026
  url: https://docs.cartesia.ai/build-with-cartesia/capability-guides/volume-speed-emotion

eit_du2025cosyvoice3:
  type: misc
  author: ["Du, Zhihao", "Gao, Changfeng", "Wang, Yuxuan", "Yu, Fan", "Zhao, Tianyu", "Wang, Hao", others]
  title: "CosyVoice 3: Towards In-the-wild Speech Generation via Scaling-up and Post-training"
  howpublished: arXiv:2505.17589
  year: 2025

eit_youdao2023emotivoice:
  type: misc
  author: [NetEase Youdao]
  title: "EmotiVoice: a Multi-Voice and Prompt-Controlled TTS Engine"
  year: 2023
  url: https://github.com/netease-youdao/EmotiVoice

eit_zhang2023vallex:
  type: misc
  author: ["Zhang, Ziqiang", "Zhou, Long", "Wang, Chengyi", "Chen, Sanyuan", "Wu, Yu", "Liu, Shujie", others]
  title: "Speak Foreign Languages with Your Own Voice: Cross-Lingual Neural Codec Language Modeling"
  howpublished: arXiv:2303.03926
  year: 2023

# The other systems of published.yaml

eit_lei2022msemotts:
  type: article
  author: ["Lei, Yi", "Yang, Shan", "Wang, Xinsheng", "Xie, Lei"]
  title: "MsEmoTTS: Multi-Scale Emotion Transfer, Prediction, and Control for Emotional Speech Synthesis"
  journal: IEEE/ACM Transactions on Audio, Speech, and Language Processing
  volume: 30
  pages: 853–864
  year: 2022
  doi: 10.1109/TASLP.2022.3145293
  eprint: "2201.06460"

eit_zhu2019controlling:
  type: inproceedings
  author: ["Zhu, Xiaolian", "Yang, Shan", "Yang, Geng", "Xie, Lei"]
  title: Controlling Emotion Strength with Relative Attribute for End-to-End Speech Synthesis
  booktitle: Proc. IEEE ASRU
  pages: 192–199
  year: 2019
  doi: 10.1109/ASRU46091.2019.9003829

eit_zhou2023mixed:
  type: article
  author: ["Zhou, Kun", "Sisman, Berrak", "Rana, Rajib", "Schuller, Björn W.", "Li, Haizhou"]
  title: Speech Synthesis with Mixed Emotions
  journal: IEEE Transactions on Affective Computing
  volume: 14
  number: 4
  pages: 3120–3134
  year: 2023
  doi: 10.1109/TAFFC.2022.3233324
  eprint: "2208.05890"

eit_guo2023emodiff:
  type: inproceedings
  author: ["Guo, Yiwei", "Du, Chenpeng", "Chen, Xie", "Yu, Kai"]
  title: "EmoDiff: Intensity Controllable Emotional Text-to-Speech with Soft-Label Guidance"
  booktitle: Proc. ICASSP
  pages: 1–5
  year: 2023
  eprint: "2211.09496"

eit_yang2024instructtts:
  type: article
  author: ["Yang, Dongchao", "Liu, Songxiang", "Huang, Rongjie", "Weng, Chao", "Meng, Helen"]
  title: "InstructTTS: Modelling Expressive TTS in Discrete Latent Space with Natural Language Style Prompt"
  journal: IEEE/ACM Transactions on Audio, Speech, and Language Processing
  volume: 32
  pages: 2913–2925
  year: 2024
  doi: 10.1109/TASLP.2024.3402088
  eprint: "2301.13662"

eit_guo2023prompttts:
  type: inproceedings
  author: ["Guo, Zhifang", "Leng, Yichong", "Wu, Yihan", "Zhao, Sheng", "Tan, Xu"]
  title: "PromptTTS: Controllable Text-to-Speech with Text Descriptions"
  booktitle: Proc. ICASSP
  pages: 1–5
  year: 2023
  doi: 10.1109/ICASSP49357.2023.10096285
  eprint: "2211.12171"

eit_leng2024prompttts2:
  type: inproceedings
  author: ["Leng, Yichong", "Guo, Zhifang", "Shen, Kai", others]
  title: "PromptTTS 2: Describing and Generating Voices with Text Prompt"
  booktitle: Proc. ICLR
  year: 2024
  eprint: "2309.02285"
