// Runs the test. TRIALS lists each trial's clips, and CLIPS holds each clip's WAV file in base 64.

const STORAGE_KEY = `listening test ${TEST}`;
const SIDES = ["A", "B"];
const byId = (id) => document.getElementById(id);
const players = [...document.querySelectorAll("audio")];
const playButtons = [...document.querySelectorAll(".play")];
const answerButtons = document.querySelectorAll("#ratings button, #preferences button");
const ratingTrials = Object.keys(TRIALS).filter((trial) => TRIALS[trial].length === 1);
const pairTrials = Object.keys(TRIALS).filter((trial) => TRIALS[trial].length === 2);

// All that must outlive the page: the listener's code, their order of trials, and their answers.
let sitting = null;
// For each clip of the trial on the screen, whether it has been played to its end.
let heard = [];
let unplayable = false;

function shuffled(items) {
  const result = [...items];
  for (let last = result.length - 1; last > 0; last--) {
    const other = Math.floor(Math.random() * (last + 1));
    [result[last], result[other]] = [result[other], result[last]];
  }
  return result;
}

function newSitting() {
  const digits = [...crypto.getRandomValues(new Uint8Array(5))];
  // The ratings come first, as direct comparisons would teach the listener what to look for.
  const trials = [...shuffled(ratingTrials), ...shuffled(pairTrials)];
  return {
    listener: digits.map((byte) => byte.toString(16).padStart(2, "0")).join(""),
    order: trials.map((trial) => ({ trial, clips: shuffled(TRIALS[trial]) })),
    answers: [],
  };
}

function currentClips() {
  return sitting?.order[sitting.answers.length]?.clips ?? [];
}

function restore() {
  try {
    sitting = JSON.parse(localStorage.getItem(STORAGE_KEY));
  } catch {
    byId("unsaved").hidden = false;
  }
  showScreen();
}

function save() {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(sitting));
  } catch {
    byId("unsaved").hidden = false;
  }
  showScreen();
}

function showScreen() {
  const clips = currentClips();
  const finished = sitting !== null && clips.length === 0;
  heard = clips.map(() => false);
  unplayable = false;
  byId("loading").hidden = true;
  byId("welcome").hidden = sitting !== null;
  byId("trial").hidden = clips.length === 0;
  byId("finished").hidden = !finished;
  byId("tools").hidden = !sitting?.answers.length;
  byId("download-early").hidden = finished;
  byId("restart").hidden = !finished;
  for (const player of players) player.pause();
  if (clips.length === 0) return;

  clips.forEach((clip, side) => {
    players[side].src = `data:audio/wav;base64,${CLIPS[clip]}`;
  });
  const isPair = clips.length === 2;
  byId("position").textContent = `Question ${sitting.answers.length + 1} of ${sitting.order.length}`;
  byId("progress").value = sitting.answers.length / sitting.order.length;
  byId("question").textContent = isPair ? "Which clip sounds better?" : "How does this clip sound?";
  byId("ratings").hidden = isPair;
  byId("preferences").hidden = !isPair;
  playButtons[1].hidden = !isPair;
  showPlayback();
  byId("question").focus();
}

function mayAnswer() {
  return !unplayable && heard.every(Boolean);
}

function showPlayback() {
  const isPair = heard.length === 2;
  heard.forEach((wasHeard, side) => {
    const name = isPair ? ` ${SIDES[side]}` : "";
    const idle = wasHeard ? `Play${name} again` : `Play${name}`;
    playButtons[side].textContent = players[side].paused ? idle : `Playing${name}…`;
  });
  for (const button of answerButtons) button.disabled = !mayAnswer();
  byId("skip").hidden = !unplayable;
  if (unplayable) {
    byId("status").textContent = "The sound would not play. Reload the page to try again, or skip this question.";
  } else if (mayAnswer()) {
    byId("status").textContent = "Choose your answer.";
  } else {
    byId("status").textContent = isPair ? "Play both clips to the end." : "Play the clip to the end.";
  }
}

function answer(choice) {
  sitting.answers.push(choice);
  save();
}

function download() {
  const answers = sitting.answers.map((choice, index) => [sitting.order[index].trial, choice]);
  const content = {
    test: TEST,
    listener: sitting.listener,
    saved: new Date().toISOString(),
    answers: Object.fromEntries(answers),
  };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(content, null, 1)], { type: "application/json" }));
  link.download = `answers_${sitting.listener}.json`;
  link.click();
}

players.forEach((player, side) => {
  playButtons[side].onclick = () => {
    for (const other of players) other.pause();
    // The players have no controls, so a clip that ends has been played from its start.
    player.currentTime = 0;
    // A play that another interrupts is no fault, and a real fault also reaches `onerror`.
    player.play().catch(() => {});
  };
  player.onplay = showPlayback;
  player.onpause = showPlayback;
  player.onended = () => {
    heard[side] = true;
    showPlayback();
  };
  player.onerror = () => {
    unplayable = true;
    showPlayback();
  };
});

for (const button of document.querySelectorAll("[data-rating]")) {
  button.onclick = () => answer(Number(button.dataset.rating));
}
for (const button of document.querySelectorAll("[data-side]")) {
  button.onclick = () => answer(currentClips()[button.dataset.side]);
}
byId("same").onclick = () => answer("same");
byId("skip").onclick = () => answer("unplayable");
byId("download").onclick = download;
byId("download-early").onclick = download;
byId("start").onclick = () => {
  sitting = newSitting();
  save();
};
byId("undo").onclick = () => {
  sitting.answers.pop();
  save();
};
byId("restart").onclick = () => {
  if (!confirm("This erases the answers in this browser. Have you downloaded them?")) return;
  sitting = null;
  save();
};

byId("about-ratings").hidden = ratingTrials.length === 0;
byId("about-pairs").hidden = pairTrials.length === 0;
// The test may have gone on in another tab, also while the Back button kept this one frozen.
addEventListener("storage", (event) => {
  if (event.key === STORAGE_KEY) restore();
});
addEventListener("pageshow", restore);
