// The open questions are kept in the history entry, so that Back and reload restore them.
const questions = [...document.querySelectorAll("details")];
const toggleButton = document.getElementById("toggle-all");
const areAllOpen = () => questions.every((question) => question.open);

function openLinkedQuestion() {
  const target = document.getElementById(location.hash.slice(1));
  const question = target?.closest("details");
  if (question) {
    question.open = true;
    target.scrollIntoView();
  }
}

function saveOpenQuestions() {
  toggleButton.textContent = areAllOpen() ? "Close all" : "Open all";
  history.replaceState(questions.filter(({ open }) => open).map(({ id }) => id), "");
}

toggleButton.addEventListener("click", () => {
  const open = !areAllOpen();
  questions.forEach((question) => (question.open = open));
});
document.addEventListener("toggle", saveOpenQuestions, true);
addEventListener("hashchange", () => {
  openLinkedQuestion();
  saveOpenQuestions();
});
if (history.state) {
  questions.forEach((question) => (question.open = history.state.includes(question.id)));
} else {
  openLinkedQuestion();
}
