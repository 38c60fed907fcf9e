// Shows one subject beside its lists: a user, an item, or a made-up visitor.

import { get, post } from "./api.js";
import { byId, element, fill, whole } from "./dom.js";
import { learnFields, where } from "./filters.js";
import { clickedRow, fieldTable, historyRow, listRow, titleOf } from "./rows.js";

const LIST_LENGTH = 10;
const SHOWN = {
  unseen: {},
  all: { include_seen: true },
  unbought: { include_seen: true, bought: false },
  bought: { bought: true },
};

let subject = {}; // with `user`, with `item`, or with neither for a visitor
let clicks = []; // they reach the lists as `recent`, which teaches the model nothing
let visitor = "";
let drawing = 0;

export function show(next) {
  [subject, clicks] = [next, []];
  visitor = `console-${Math.random().toString(36).slice(2, 10)}`;
  const isItem = subject.item != null;
  byId("by").disabled = byId("show").disabled = isItem;
  byId("teach").checked = false;
  return redraw();
}

export const startAgain = () => show(subject);
const isVisitor = () => subject.user == null && subject.item == null;

export async function redraw() {
  const mine = ++drawing;
  const other = byId("compare").value;
  const [about, ...lists] = await Promise.all([
    describe().catch((error) => ({ title: subject.user ?? subject.item, body: failed(error) })),
    ...[undefined, ...(other ? [other] : [])].map((model) => fetchList(model).catch((e) => e)),
  ]);
  if (mine !== drawing) return;

  const known = [...(about.entries ?? []), ...clicks];
  const titles = new Map(known.map((entry) => [entry.item, titleOf(entry)]));
  learnFields([...known, ...lists.flatMap((list) => list.items ?? [])]);
  fill(byId("subject-title"), about.title);
  fill(byId("subject-note"), about.note);
  fill(byId("subject-body"), about.body);
  byId("session").hidden = !isVisitor() && !clicks.length;
  byId("teaching").hidden = !isVisitor();
  byId("other-list").hidden = !other;
  drawList(byId("list"), lists[0], lists[1], titles);
  if (other) drawList(byId("other-list"), lists[1], lists[0], titles);
}

async function describe() {
  const { user, item } = subject;
  const clicked = clicks.toReversed().map(clickedRow);
  if (item != null) {
    const fields = await get(`v1/items/${encodeURIComponent(item)}`).catch((error) => {
      if (error.status !== 404) throw error;
      return {};
    });
    const entry = { ...fields, item };
    return { title: titleOf(entry), note: "item", body: fieldTable(item, fields) };
  }
  if (user == null) {
    const hint = "Click items in the list, and watch it change.";
    return { title: "A new visitor", note: visitor, body: rows(clicked, hint) };
  }
  const { history } = await get(`v1/users/${encodeURIComponent(user)}`, { fields: "*" });
  const body = rows([...clicked, ...history.slice(0, 200).map(historyRow)], "No history.");
  const note = `user · ${whole(history.length)} items, latest first`;
  return { title: user, note, body, entries: history };
}

function fetchList(model) {
  const { user, item } = subject;
  const shared = { model, n: LIST_LENGTH, where: where(), fields: ["*"], placement: "console" };
  if (item != null) return post("v1/similar", { ...shared, item });
  const by = byId("by").value;
  const recent = clicks.map((entry) => entry.item);
  const asked = { ...shared, user, by, recent, ...SHOWN[byId("show").value] };
  const list = (explain) => post("v1/recommend", { ...asked, explain });
  // A --no-ranking model has lists, but refuses to explain them.
  return list(by === "interest").catch((error) =>
    error.status === 400 && by === "interest" ? list(false) : Promise.reject(error),
  );
}

function drawList(column, list, rival, titles) {
  const buttons = () => [...column.querySelectorAll("li button")];
  const focused = buttons().indexOf(document.activeElement);
  const before = new Set([...column.querySelectorAll("li")].map((row) => row.dataset.item));
  const rivals = rival?.items && new Set(rival.items.map((entry) => entry.item));
  const onClick = subject.item == null && ((entry) => click(entry, list.id));
  const drawn = (list.items ?? []).map((entry) => {
    const row = listRow(entry, { titles, rivals, onClick });
    row.classList.toggle("arrived", clicks.length > 0 && !before.has(entry.item));
    return row;
  });
  const heading = element(
    "div",
    { class: "heading" },
    element("h2", {}, subject.item == null ? "Recommended" : "Similar items"),
    list.model && element("span", { class: "model" }, list.model),
  );
  fill(column, heading, list.items ? rows(drawn, "No item is left to list.") : failed(list));
  buttons()[focused]?.focus();
}

async function click(entry, recommendation) {
  clicks.push(entry);
  await redraw();
  if (isVisitor() && byId("teach").checked) {
    const event = { visitor, item: entry.item, type: "click", recommendation };
    await post("v1/events", event).catch((error) => byId("subject-body").prepend(failed(error)));
  }
}

const failed = (error) => element("p", { class: "error", role: "alert" }, error.message);
const rows = (drawn, absent) =>
  drawn.length ? element("ol", {}, drawn) : element("p", { class: "muted empty" }, absent);
