// What is known of each thread's calls. Its longest are always there. The rest come in tiles
// (../html/tiles.h), from the file or from `view --serve`, once the view is narrow enough.
"use strict";

const TILE_CALLS_IN_VIEW = 600000;
const SERVED_CALLS_IN_VIEW = 3000000;
const CACHED_CALLS = 4000000;
const RETRY_MS = 3000;

// Layers by key, the least recently used first.
const tileCache = { layers: new Map(), calls: 0, pending: new Set(), failedAt: -Infinity };

function cachedTile(key) {
  const layer = tileCache.layers.get(key);
  if (tileCache.layers.delete(key)) tileCache.layers.set(key, layer);
  return layer;
}

function cacheTile(key, layer) {
  tileCache.layers.set(key, layer);
  tileCache.calls += layer.start.length;
  for (const [oldest, { start }] of tileCache.layers) {
    if (tileCache.calls <= CACHED_CALLS) break;
    tileCache.layers.delete(oldest);
    tileCache.calls -= start.length;
  }
}

async function fetchTile(thread, from, to) {
  const response = await fetch(`calls?${new URLSearchParams({ thread, from, to })}`);
  if (!response.ok) throw new Error(response.statusText);
  return unpack(response.body);
}

class ThreadCalls {
  // `onLoad` runs when more has arrived.
  constructor(index, onLoad) {
    Object.assign(this, { index, onLoad, thread: trace.threads[index], longest: null });
  }

  loadLongest() {
    return (this.loading ??= loadPack(this.thread.longest).then((pack) => {
      this.longest = new Layer(pack, this.index);
    }));
  }

  async request(key, load) {
    if (tileCache.pending.has(key) || performance.now() - tileCache.failedAt < RETRY_MS) return;
    tileCache.pending.add(key);
    this.isWaiting = true;
    try {
      cacheTile(key, new Layer(await load(), this.index));
      tileCache.failedAt = -Infinity;
    } catch {
      tileCache.failedAt = performance.now();
    }
    tileCache.pending.delete(key);
    this.isWaiting = false;
    this.onLoad();
  }

  // Tiles in a file follow the thread's own pace.
  filePieces(from, to, mayLoad) {
    const narrowest = trace.hasEveryCall ? 0 : (to - from) / 200;
    const tiles = (this.thread.tiles ?? []).filter(
      (tile) => tile.from <= to && tile.to > from && tile.to - tile.from >= narrowest);
    if (tiles.length > 2 && tiles.reduce((sum, { calls }) => sum + calls, 0) > TILE_CALLS_IN_VIEW)
      return [];
    return tiles.map((tile) => {
      const layer = cachedTile(tile.pack);
      if (!layer && mayLoad) this.request(tile.pack, () => loadPack(tile.pack));
      return { layer, from: tile.from, to: tile.to };
    });
  }

  // A server's are powers of two wide, so that they can be used again. One with too many calls has
  // only its longest, and stands in for the narrower ones until those arrive.
  servedPieces(from, to, mayLoad) {
    const unlisted = this.longest.unlistedCalls(from, to + 1);
    if (!unlisted || (unlisted > SERVED_CALLS_IN_VIEW && trace.cutoff < (to - from) / 500)) return [];
    const width = 2 ** Math.ceil(Math.log2(to - from + 1));
    const keyOf = (time, size) => `${this.index} ${size} ${Math.floor(time / size)}`;
    const pieces = [];
    for (let start = Math.floor(from / width) * width; start <= to; start += width) {
      let size = width;
      while (size < 2 * trace.to && !tileCache.layers.has(keyOf(start, size))) size *= 2;
      const layer = cachedTile(keyOf(start, size));
      const isEnough = layer && (size === width || !layer.unlistedCalls(start, start + width));
      // One at a time, so that a fast zoom leaves no queue of tiles that it has passed.
      if (!isEnough && mayLoad && !this.isWaiting)
        this.request(keyOf(start, width), () => fetchTile(this.index, start, start + width));
      pieces.push({ layer, from: start, to: start + width });
    }
    return pieces;
  }

  // Brings `pieces` up to date for a range: each has a layer that is good from one time to another.
  // `gaps` are the same for the rest of the range, where only the longest calls are known.
  look(from, to, mayLoad) {
    this.pieces = [];
    this.gaps = [];
    if (!this.longest) {
      if (mayLoad && !this.loading) this.loadLongest().then(this.onLoad);
      return;
    }
    const pieces = trace.isServed ? this.servedPieces(from, to, mayLoad)
                                  : this.filePieces(from, to, mayLoad);
    let reached = from;
    for (const piece of [...pieces.filter(({ layer }) => layer), { from: to + 1 }]) {
      if (piece.from > reached) this.gaps.push({ layer: this.longest, from: reached, to: piece.from });
      if (!piece.layer) break;
      this.pieces.push({ layer: piece.layer, from: Math.max(from, piece.from),
                         to: Math.min(to + 1, piece.to), follows: this.pieces.length > 0 && piece.from === reached });
      reached = piece.to;
    }
  }

  // Asks each layer with `find`, and gives the call that is first by `order`.
  best(find, order) {
    const layers = this.longest ? [this.longest, ...this.pieces.map(({ layer }) => layer)] : [];
    return layers.flatMap((layer) => {
      const call = find(layer);
      return call === undefined ? [] : [layer.call(call)];
    }).sort(order)[0];
  }

  firstReaching(depth, time) {
    return this.best((layer) => layer.firstReaching(depth, time), (a, b) => a.start - b.start);
  }

  firstStarting(depth, time) {
    return this.best((layer) => layer.firstStarting(depth, time), (a, b) => a.start - b.start);
  }

  lastBefore(depth, time) {
    return this.best((layer) => layer.lastBefore(depth, time), (a, b) => b.start - a.start);
  }

  // Of the calls that start in the range last looked at: how many can be drawn, and about how many not.
  count(from, to) {
    const sum = (pieces, part) => pieces.reduce((all, piece) => all + part(piece), 0);
    return {
      listed: this.longest.callsStarting(from, to + 1) +
        sum(this.pieces, (piece) => piece.layer.callsStarting(piece.from, piece.to)),
      unlisted: sum([...this.pieces, ...this.gaps],
                    (piece) => piece.layer.unlistedCalls(piece.from, piece.to)),
    };
  }
}
