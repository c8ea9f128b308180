// The four screens, the player and the keyboard.

const GAP_MS = 400;
const getElement = (id) => document.getElementById(id);
const cards = [...document.querySelectorAll(".clip")];
// One element for every clip: mobile autoplay policies allow it to play after the first tap.
const player = new Audio();

let language = sessionStore.readValue("language") ?? TEST.language;
let session = null;
// Stored sessions that the user must confirm before one is opened.
let candidates = [loadSession(sessionStore.readValue("current") ?? "")].filter(Boolean);
let hasFinishedPlaying = [false, false];
let playingSide = null;
let timer = null;
let questionStartTime = performance.now();

const getQuestion = () => session?.questions[session.answers.length];

function getScreen() {
  if (session) return isFinished(session) ? "done" : "trial";
  return candidates.length ? "confirm" : "welcome";
}

function renderPage() {
  const texts = TEXTS[language];
  document.documentElement.lang = language === "zh" ? "zh-Hans" : language;
  document.title = texts.title;
  for (const element of document.querySelectorAll("[data-text]")) {
    element.textContent = texts[element.dataset.text];
  }
  const screen = getScreen();
  if (getElement(screen).hidden) scrollTo(0, 0);
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== screen;
  getElement("forgetful").hidden = sessionStore.isAvailable;
  getElement("identity").hidden = !session;
  if (session) getElement("identity").textContent = texts.identity(session.listener);
  if (screen === "confirm") showCandidates(texts);
  if (screen === "trial") showQuestion(texts);
  if (screen === "done") getElement("file").textContent = getFileName(session);
}

function showCandidates(texts) {
  const rows = candidates.map((candidate) => {
    const { listener, answers, questions, started } = candidate;
    const row = getElement("candidate").content.cloneNode(true);
    const describeSession = isFinished(candidate) ? texts.finishedSession : texts.unfinishedSession;
    const format = { dateStyle: "long", timeStyle: "short" };
    const startTime = new Date(started).toLocaleString(document.documentElement.lang, format);
    row.querySelector("strong").textContent = describeSession(listener);
    row.querySelector("span").textContent = texts.sessionDetails(answers.length, questions.length, startTime);
    row.querySelector("button").textContent = texts.confirmIdentity(listener);
    // Read it again, since another tab may have added answers.
    row.querySelector("button").onclick = () => openSession(loadSession(listener) ?? candidate);
    return row;
  });
  getElement("candidates").replaceChildren(...rows);
}

function showQuestion(texts) {
  const { emotion } = getQuestion();
  const [prefix, suffix] = emotion ? texts.question : texts.check;
  const keyword = document.createElement("strong");
  const emotions = new Map(Object.entries(texts.emotions));
  keyword.textContent = emotion ? (emotions.get(emotion) ?? emotion) : texts.beep;
  getElement("question").replaceChildren(prefix, keyword, suffix);
  getElement("question").classList.toggle("check", !emotion);
  getElement("progress").max = session.questions.length;
  getElement("progress").value = session.answers.length;
  getElement("count").textContent = `${session.answers.length + 1} / ${session.questions.length}`;
  const canChoose = hasFinishedPlaying.every(Boolean);
  getElement("hint").textContent = canChoose ? texts.chooseNow : texts.listenFirst;
  cards.forEach((card, side) => {
    const state = playingSide === side ? "playing" : hasFinishedPlaying[side] ? "heard" : "unheard";
    card.classList.toggle("playing", playingSide === side);
    card.querySelector(".state").textContent = texts[state];
    card.querySelector(".choose").disabled = !canChoose;
  });
}

function stopPlayback() {
  clearTimeout(timer);
  player.pause();
  player.onended = null;
  playingSide = null;
}

function playAudio(clip, onEnd) {
  player.src = `audio/${clip}.wav`;
  player.onended = onEnd;
  player.play().catch((error) => {
    // AbortError from the next clip is expected, and `onerror` reports an unplayable file.
    if (error.name === "NotAllowedError") {
      stopPlayback();
      renderPage();
    }
  });
}

function playSides(side, ...nextSides) {
  stopPlayback();
  playingSide = side;
  playAudio(getQuestion().clips[side], () => {
    hasFinishedPlaying[side] = true;
    playingSide = null;
    if (nextSides.length) timer = setTimeout(playSides, GAP_MS, ...nextSides);
    renderPage();
  });
  renderPage();
}

// Show the current screen, and reset which clips have been played.
function startQuestion() {
  stopPlayback();
  hasFinishedPlaying = [false, false];
  questionStartTime = performance.now();
  renderPage();
  if (getQuestion()) timer = setTimeout(playSides, GAP_MS, 0, 1);
}

function recordChoice(side) {
  if (!hasFinishedPlaying.every(Boolean)) return;
  document.activeElement.blur(); // A disabled button that kept the focus could block key events.
  const { clips } = getQuestion();
  const seconds = Math.round((performance.now() - questionStartTime) / 100) / 10;
  session.answers.push({ first: clips[0], second: clips[1], chosen: clips[side], seconds });
  saveSession(session);
  startQuestion();
  if (isFinished(session)) downloadAnswers(session);
}

function openSession(selectedSession) {
  session = selectedSession;
  candidates = [];
  saveSession(session);
  startQuestion();
}

// The session stays in localStorage, and is restored when its listener's number is entered again.
function closeSession() {
  session = null;
  candidates = [];
  sessionStore.writeValue("current", null);
  getElement("listener").value = "";
  startQuestion();
  focusListenerField();
}

// Focus must not scroll a small screen past the instructions and the language switch.
function focusListenerField() {
  getElement("listener").focus({ preventScroll: true });
}

const KEYS = {
  Digit1: () => playSides(0),
  Numpad1: () => playSides(0),
  Digit2: () => playSides(1),
  Numpad2: () => playSides(1),
  Space: () => playSides(0, 1),
  ArrowLeft: () => recordChoice(0),
  ArrowRight: () => recordChoice(1),
};

// By `code`, which is the same under any layout or input method.
function handleKey(event) {
  if (!getQuestion() || !KEYS[event.code] || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault(); // On release too, or Space would press the button that has the focus.
  if (event.type === "keydown" && !event.repeat) KEYS[event.code]();
}

document.addEventListener("keydown", handleKey);
document.addEventListener("keyup", handleKey);
// Another tab has added answers to this session, and this tab must not overwrite them.
window.addEventListener("storage", () => {
  const storedSession = session && loadSession(session.listener);
  if (storedSession && storedSession.answers.length > session.answers.length) {
    session = storedSession;
    hasFinishedPlaying = [false, false];
    stopPlayback();
    renderPage();
  }
});
player.onerror = () => {
  getElement("unplayable").hidden = false;
  stopPlayback();
  renderPage();
};
player.onplaying = () => (getElement("unplayable").hidden = true);
cards.forEach((card, side) => {
  card.querySelector(".play").onclick = () => playSides(side);
  card.querySelector(".choose").onclick = () => recordChoice(side);
});
getElement("both").onclick = () => playSides(0, 1);
getElement("sample").onclick = () => playAudio(TEST.parts[0][0].clips[0], null);
getElement("save").onclick = getElement("save-unfinished").onclick = () => downloadAnswers(session);
getElement("someone-else").onclick = getElement("next").onclick = getElement("leave").onclick = closeSession;
getElement("language").onclick = () => {
  language = language === "en" ? "zh" : "en";
  sessionStore.writeValue("language", language);
  renderPage();
};
getElement("begin").onsubmit = (event) => {
  event.preventDefault();
  const listener = getElement("listener").value.normalize("NFKC").trim();
  candidates = findSessions(listener);
  if (candidates.length) startQuestion();
  else openSession(createSession(listener));
};

history.scrollRestoration = "manual";
renderPage();
if (!candidates.length) focusListenerField();
