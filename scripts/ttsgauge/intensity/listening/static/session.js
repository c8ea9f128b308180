// A listener's session: its order of questions, its answers, and their storage.

const STORAGE_PREFIX = `ttsgauge/${TEST.id}/`;

const sessionStore = {
  isAvailable: true,
  // Values that localStorage refused. They last until the page is closed.
  unsaved: new Map(),
  readValue(name) {
    if (this.unsaved.has(name)) return this.unsaved.get(name);
    try {
      return JSON.parse(localStorage.getItem(STORAGE_PREFIX + name));
    } catch {
      this.isAvailable = false;
      return null;
    }
  },
  writeValue(name, value) {
    try {
      localStorage.setItem(STORAGE_PREFIX + name, JSON.stringify(value));
      this.unsaved.delete(name);
    } catch {
      this.isAvailable = false;
      this.unsaved.set(name, value);
    }
  },
  listNames() {
    const names = new Set(this.unsaved.keys());
    try {
      for (const key of Object.keys(localStorage)) {
        if (key.startsWith(STORAGE_PREFIX)) names.add(key.slice(STORAGE_PREFIX.length));
      }
    } catch {
      this.isAvailable = false;
    }
    return [...names];
  },
};

const getRandomIndex = (limit) => Math.floor(Math.random() * limit);

function shuffleItems(items) {
  const shuffledItems = [];
  for (const item of items) shuffledItems.splice(getRandomIndex(shuffledItems.length + 1), 0, item);
  return shuffledItems;
}

// Listeners 1, 2, 3… are assigned the parts round-robin, so that every pair is heard equally often.
function assignPart(listener) {
  const numberMatch = listener.match(/(\d{1,9})\D*$/);
  const partCount = TEST.parts.length;
  return numberMatch ? (Number(numberMatch[1]) + partCount - 1) % partCount : getRandomIndex(partCount);
}

// One check falls in each equal segment of the session.
function buildQuestions(part) {
  const pairs = shuffleItems(TEST.parts[part]);
  const getBoundary = (index) => Math.round((index * pairs.length) / TEST.checks.length);
  return shuffleItems(TEST.checks)
    .flatMap((check, index) => shuffleItems([check, ...pairs.slice(getBoundary(index), getBoundary(index + 1))]))
    .map(({ clips, emotion }) => ({ clips: shuffleItems(clips), emotion }));
}

const loadSession = (listener) => sessionStore.readValue(`listener/${listener.toLowerCase()}`);

// Map "L07" and "l7" to one ID. The scorer's normalize_listener must give the same result.
function normalizeListener(listener) {
  const visibleText = listener.replace(/\p{Cf}/gu, "");
  const casefoldedText = visibleText.normalize("NFKC").toLowerCase().toUpperCase().toLowerCase();
  const words = casefoldedText.split(/[\s\x1c-\x1f\x85]+/).filter(Boolean);
  return words.join(" ").replace(/(?<!\p{Nd})0+(?=\p{Nd})/gu, "");
}

// Storage is keyed by spelling, so it may hold sessions of both "3" and "03". Oldest first.
function findSessions(listener) {
  return sessionStore
    .listNames()
    .filter((name) => name.startsWith("listener/"))
    .map((name) => sessionStore.readValue(name))
    .filter((session) => session && normalizeListener(session.listener) === normalizeListener(listener))
    .sort((left, right) => left.started.localeCompare(right.started));
}

function saveSession(session) {
  sessionStore.writeValue(`listener/${session.listener.toLowerCase()}`, session);
  sessionStore.writeValue("current", session.listener);
}

function createSession(listener) {
  const part = assignPart(listener);
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return {
    id: Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(""),
    listener,
    part,
    started: new Date().toISOString(),
    questions: buildQuestions(part),
    answers: [],
  };
}

const isFinished = (session) => session.answers.length === session.questions.length;

function getFileName(session) {
  const listener = session.listener.replace(/[^\p{L}\p{N}]+/gu, "-");
  const state = isFinished(session) ? "" : "_unfinished";
  return `answers_${listener}_${session.id.slice(0, 6)}${state}.json`;
}

function downloadAnswers(session) {
  const { id, listener, part, started, answers } = session;
  const header = { format: "ttsgauge-answers", version: 1, test: TEST.id, session: id };
  const text = JSON.stringify({ ...header, listener, part: part + 1, started, answers }, null, 1);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  link.download = getFileName(session);
  link.click();
}
