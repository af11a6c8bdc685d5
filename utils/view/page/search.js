// The search field. Its text is plain unless the user asks for a regular expression, since names
// such as operator() and operator+ are patterns too. Case counts only if the text has a capital.
"use strict";

// By function, whether it matches; null with no search. `problem` is why none does.
const found = { matches: null, problem: "" };

function searchTest(text) {
  const anyCase = !/\p{Lu}/u.test(state.regex ? text.replace(/\\./g, "") : text);
  if (!state.regex) return (name) => (anyCase ? name.toLowerCase() : name).includes(text);
  const pattern = new RegExp(text, anyCase ? "i" : "");
  return (name) => pattern.test(name);
}

function whyNothingMatches(text) {
  const lower = text.toLowerCase();
  const advice =
    functions.name.some((name, index) => isFunction(index) && name.toLowerCase().includes(lower))
      ? (state.regex ? "Some hold it as plain text: switch .* off."
                     : "Some do in another case: type it in lower case.")
      : !state.regex && /[\\^$|]|\.[*+]/.test(text) ? "For a regular expression, switch .* on."
      : "Only functions that were traced, ran and passed the filters are here.";
  return `No function matches “${text}”. ${advice}`;
}

function runSearch() {
  const text = state.search.trim();
  Object.assign(found, { matches: null, problem: "" });
  if (byId("search").value !== state.search) byId("search").value = state.search;
  byId("regex").setAttribute("aria-pressed", state.regex);
  byId("matches").textContent = "";
  if (!text) return;

  let test = () => false;
  try {
    test = searchTest(text);
  } catch (error) {
    found.problem = `“${text}” is no regular expression (${error.message.split(": ").at(-1)}).`;
  }
  found.matches = functions.name.map((name, index) => isFunction(index) && test(name));
  const count = found.matches.filter(Boolean).length;
  const self = functions.self.reduce((sum, ns, index) => sum + (found.matches[index] ? ns : 0), 0);
  if (!count) found.problem ||= whyNothingMatches(text);
  byId("matches").textContent =
    joinPhrases(counted(count, "function"), trace.total && `${formatShare(self, trace.total)} self`);
}

function startSearch() {
  byId("search").oninput = ({ target }) => change({ search: target.value }, "search");
  byId("regex").onclick = () => change({ regex: !state.regex });
  onChange(["search", "regex"], runSearch);
  runSearch();
}
