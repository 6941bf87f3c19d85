// A step's executed lines, and the ways to move between them. A moment is one execution of a statement.

function append(lists, key, item) {
  if (lists.has(key)) lists.get(key).push(item);
  else lists.set(key, [item]);
}

export class Trace {
  constructor(data) {
    Object.assign(this, data);
    this.ofCall = new Map();
    this.ofLine = new Map();
    this.entered = new Map();
    this.placeInCall = [];
    this.raising = [];
    this.moments.forEach((moment, at) => {
      append(this.ofCall, moment.call, at);
      this.placeInCall[at] = this.ofCall.get(moment.call).length - 1;
      if (!("left_out" in moment)) append(this.ofLine, `${this.functionAt(at).file}:${moment.line}`, at);
      if ("caller" in moment) append(this.entered, moment.caller, at);
      if (moment.origin === at) this.raising.push(at);
    });
  }

  callAt = (at) => this.calls[this.moments[at].call];
  functionAt(at) { return this.functions[this.calls[this.moments[at].call].function]; }
  fileAt = (at) => this.files[this.functionAt(at).file];
  sourceAt = (at) => (this.fileAt(at).source[this.moments[at].line] ?? "").trim();
  siblings = (at) => this.ofCall.get(this.moments[at].call);
  executions = (file, line) => this.ofLine.get(`${file}:${line}`) ?? [];

  /** The neighbour in the same function, unless a generator was left in between. */
  beside(at, direction) {
    const other = this.siblings(at)[this.placeInCall[at] + direction];
    return this.callers[other] === this.callers[at] ? other : undefined;
  }

  /** The first lines of the functions that were called by the same line as this one's, in order. */
  peers(at) {
    const caller = this.callers[at];
    this.outermost ??= [...this.ofCall.values()].map(([first]) => first).filter((first) => this.callers[first] === null);
    const firsts = caller === null ? this.outermost : this.entered.get(caller);
    return [firsts, firsts.findLastIndex((first) => first <= at && this.moments[first].call === this.moments[at].call)];
  }

  next(at) {
    for (; at !== null; at = this.callers[at]) {
      const [firsts, place] = this.peers(at);
      const found = this.beside(at, 1) ?? firsts[place + 1];
      if (found !== undefined) return found;
    }
    return undefined;
  }

  back(at) {
    const [firsts, place] = this.peers(at);
    let found = this.beside(at, -1);
    if (found !== undefined || !place) return found ?? this.out(at);
    for (found = firsts[place - 1]; this.beside(found, 1) !== undefined;) found = this.beside(found, 1);
    return found;
  }

  into = (at) => this.entered.get(at)?.[0];
  out = (at) => this.callers[at] ?? undefined;

  error(at) {
    const found = this.raising.find((other) => other > at) ?? this.raising[0];
    return found === at ? undefined : found;
  }

  /** Of the innermost loop around a moment: each turn's moments, and which turn it is in. */
  loop(at) {
    const { line } = this.moments[at];
    const range = this.functionAt(at).loops.findLast(([first, last]) => first <= line && line <= last);
    if (!range) return null;
    const own = this.siblings(at);
    const inside = (place) => this.moments[own[place]]?.line >= range[0] && this.moments[own[place]].line <= range[1];
    let place = this.placeInCall[at];
    while (inside(place - 1)) place--;
    const turns = [];
    let current = 0;
    let isCut = false;
    for (; inside(place); place++) {
      const moment = this.moments[own[place]];
      isCut ||= "left_out" in moment;
      // The test that ends a loop belongs to its last turn.
      if (!turns.length || (moment.line === range[0] && (inside(place + 1) || "raised" in moment))) turns.push([]);
      turns.at(-1).push(own[place]);
      if (own[place] === at) current = turns.length - 1;
    }
    return turns[0].length > 1 || turns.length > 1 ? { turns, current, isCut } : null;
  }

  /** The same line in another turn, or else that turn's start. */
  inTurn(at, turn) {
    return turn?.find((other) => this.moments[other].line === this.moments[at].line) ?? turn?.[0];
  }

  variables(at) {
    const found = new Map(Object.entries(this.callAt(at).arguments));
    for (const other of this.siblings(at)) {
      if (other > at) break;
      const { changed } = this.moments[other];
      for (const name in changed) found.set(name, changed[name]);
    }
    return [...found].filter(([, value]) => value !== null);
  }

  /** A container's members: what follows it in a path, a caption, and the member. */
  members(value) {
    const { form, keys, items, size, last = 0 } = this.values[value] ?? { items: [] };
    return items.map((item, at) => {
      const caption = keys ? this.previews[keys[at]] : String(at < items.length - last ? at : size - items.length + at);
      return [form === "object" ? `.${caption}` : `[${caption}]`, caption, item];
    });
  }

  /** Each moment of this call at which a variable, or a part of it, changed. */
  history(at, [name, ...parts]) {
    const within = (value) => parts.reduce((found, part) => this.members(found).find(([key]) => key === part)?.[2] ?? null, value ?? null);
    const own = this.siblings(at);
    let value = within(new Map(Object.entries(this.callAt(at).arguments)).get(name));
    const found = value === null ? [] : [{ at: own[0], value, isStart: true }];
    for (const other of own) {
      const { changed } = this.moments[other];
      if (!changed || !Object.hasOwn(changed, name)) continue;
      const now = within(changed[name]);
      if (now !== value || (!parts.length && this.changes[other].some(([each]) => each === name))) found.push({ at: other, value: now });
      value = now;
    }
    return found;
  }
}
