// The trace: its JSON (see ../html/data.c), and the packs that hold its bulk (../html/pack.h).
"use strict";

const trace = JSON.parse(byId("trace").textContent);
const NO_FUNCTION = -1;
// The values of functions.kind.
const IN_LIBRARY = 0;
const IN_PROGRAM = 1;
const WAITING = 2;
const PROGRAM_ITSELF = 3;

// Columns by function, set before anything is shown.
const functions = {};

async function unpack(stream) {
  const inflated = new Response(stream.pipeThrough(new DecompressionStream("deflate")));
  const bytes = new Uint8Array(await inflated.arrayBuffer());
  const decode = (from, to) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes.subarray(from, to));
  let at = 0;

  // Bit operations would stop at 32 bits.
  function takeNumber() {
    let number = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[at++];
      number += (byte & 127) * scale;
      if (!(byte & 128)) return number;
    }
  }

  const columns = {};
  while (at < bytes.length) {
    const nameEnd = bytes.indexOf(0, at);
    const name = decode(at, nameEnd);
    const holdsText = decode(nameEnd + 1, nameEnd + 2) === "t";
    at = nameEnd + 2;
    const count = takeNumber();
    const size = takeNumber();
    if (holdsText) {
      columns[name] = decode(at, (at += size)).split("\n", count);
    } else {
      const numbers = (columns[name] = new Float64Array(count));
      for (let index = 0; index < count; index++) numbers[index] = takeNumber();
    }
  }
  return columns;
}

// Packs follow the script, so that a large page is usable before its last byte has been parsed.
const wholeDocument = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

async function loadPack(position) {
  const holder = () => byId(`pack-${position}`);
  while (!holder()?.nextSibling && document.readyState === "loading")
    await Promise.race([wholeDocument, new Promise((resolve) => setTimeout(resolve, 20))]);
  if (!holder()) throw new Error("its file is cut short");
  const text = atob(holder().textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return unpack(new Blob([bytes]).stream());
}

// A pack, with its rows grouped by each of the named columns of functions: pack.by.caller.of(f).
async function loadTable(position, ...keys) {
  if (position === undefined) return null;
  const table = await loadPack(position);
  table.by = Object.fromEntries(
    keys.map((key) => [key, groupPositions(table[key], functions.name.length)]));
  return table;
}

const isFunction = (index) => index in functions.name && functions.kind[index] !== PROGRAM_ITSELF;

// The program's own times leave out waits, which only the timeline then has.
const isSummed = (index) => isFunction(index) && !(trace.hasOwnTimes && functions.kind[index] === WAITING);

// Code with no hooks, and a call that was open on attaching, have time but no count.
const formatCalls = (calls, ns) => (calls || !ns ? formatCount(calls) : "uncounted");

function threadLabel(index) {
  const { name, tid } = trace.threads[index];
  return `${name} [${tid}]`;
}
