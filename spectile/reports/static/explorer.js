// Draws one molecular family of a network at a time, in each element of the class "explorer".
// Its data-network is what explorer.py gives. Users' text is only ever set as text.
"use strict";

(() => {
  const MOST_DRAWN = 250; // nodes; of a larger family, the nearest to the chosen one
  const LAYOUT_ROUNDS = 120;
  const MARGIN = 45; // pixels
  const LONGEST_EDGE = 150; // pixels, so that a small family is not stretched
  const LETTER = { width: 6.2, height: 13 }; // of a label, in pixels
  const STATUSES = { named: "named", tentative: "isomers or an analogue", unknown: "not named" };
  const SHAPES = ["svg", "line", "circle", "text", "title"];

  function make(tag, attributes = {}, ...children) {
    const element = SHAPES.includes(tag)
      ? document.createElementNS("http://www.w3.org/2000/svg", tag)
      : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }

  // Stress majorisation: the distance on the page follows the shortest path between two nodes.
  function layout(count, edges) {
    const degrees = Array(count).fill(0);
    for (const ends of edges) for (const end of ends) degrees[end]++;
    const paths = degrees.map((_, node) => new Float64Array(count).fill(Infinity).fill(0, node, node + 1));
    // Edges between well-linked nodes are longer, which opens dense clusters.
    for (const [a, b] of edges) paths[a][b] = paths[b][a] = 1 + Math.sqrt(Math.min(degrees[a], degrees[b]) - 1) / 2;
    for (let via = 0; via < count; via++) {
      for (const from of paths) {
        for (let to = 0; to < count; to++) from[to] = Math.min(from[to], from[via] + paths[via][to]);
      }
    }
    // Distances to far-apart nodes give a start that is already unfolded.
    const farthest = (distances) => distances.indexOf(Math.max(...distances));
    const first = paths[farthest(paths[0])];
    const second = paths[farthest(first)];
    const third = paths[farthest(first.map((distance, node) => Math.min(distance, second[node])))];
    const points = degrees.map((_, node) => [
      first[node] - second[node] + Math.cos(node) / 5,
      third[node] + Math.sin(node) / 5,
    ]);
    for (let round = 0; round < LAYOUT_ROUNDS; round++) {
      points.forEach((point, node) => {
        let x = 0, y = 0, total = 0;
        points.forEach((other, place) => {
          if (place === node) return;
          const wanted = paths[node][place], weight = 1 / wanted ** 2;
          const stretch = wanted / (Math.hypot(point[0] - other[0], point[1] - other[1]) || 1);
          x += weight * (other[0] + stretch * (point[0] - other[0]));
          y += weight * (other[1] + stretch * (point[1] - other[1]));
          total += weight;
        });
        if (total) points[node] = [x / total, y / total];
      });
    }
    return points;
  }

  const signed = (difference) => (difference === null ? "" : (difference < 0 ? "" : "+") + difference.toFixed(4));

  class Explorer {
    constructor(root) {
      this.root = root;
      this.data = JSON.parse(root.dataset.network);
      this.neighbours = this.data.labels.map(() => []);
      for (const [a, b, score, difference] of this.data.edges) {
        this.neighbours[a].push({ node: b, score, difference });
        this.neighbours[b].push({ node: a, score, difference: difference === null ? null : -difference });
      }
      this.points = new Map();
      this.picture = make("svg", { role: "img", "aria-label": "Molecular family" });
      this.about = make("div", { class: "about" });
      this.note = make("span");
      if (!this.data.labels.length) {
        root.append("No two spectra are linked.");
        return;
      }
      const given = root.dataset.chosen;
      root.append(given ? "" : this.tools(), this.picture, this.about, this.legend());
      this.listen();
      this.choose(given ? Number(given) : this.leaders[0]);
      new ResizeObserver(() => this.fit()).observe(this.picture);
    }

    tools() {
      const { families, statuses, labels } = this.data, members = new Map();
      for (const family of families) members.set(family, []);
      families.forEach((family, node) => members.get(family).push(node));
      const sorted = [...members.values()].sort((a, b) => b.length - a.length);
      this.leaders = sorted.map((nodes) => nodes.find((node) => statuses[node] === "named") ?? nodes[0]);
      this.list = make("select", { "aria-label": "Family" });
      this.leaders.forEach((node, place) => {
        const name = statuses[node] ? `: ${labels[node].slice(0, 60)}` : "";
        const text = `Family ${families[node]}, ${sorted[place].length} nodes${name}`;
        this.list.append(make("option", { value: families[node] }, text));
      });
      this.list.onchange = () => this.choose(this.leaders[this.list.selectedIndex]);
      const box = make("input", { type: "search", "aria-label": "Find", placeholder: "Find a name, id or m/z" });
      const count = make("span", { role: "status" });
      let found = [], place = 0;
      const show = () => {
        if (found.length) this.choose(found[place % found.length]);
        const among = `${(place % found.length) + 1} of ${found.length}; Enter gives the next.`;
        count.textContent = !box.value.trim() ? "" : found.length ? among : "No linked node matches.";
      };
      box.oninput = () => {
        found = this.find(box.value.trim().toLowerCase());
        place = 0;
        show();
      };
      box.onkeydown = ({ key }) => {
        if (key !== "Enter") return;
        place++;
        show();
      };
      return make("div", { class: "tools" }, this.list, box, count);
    }

    // The node of that id comes first.
    find(text) {
      if (!text) return [];
      const { labels, facts } = this.data, nodes = [...labels.keys()];
      const exact = nodes.filter((node) => facts.node[node].toLowerCase() === text);
      const has = (node) =>
        [labels[node], facts.node[node]].some((own) => own.toLowerCase().includes(text)) ||
        String(facts.precursor_mz?.[node]).startsWith(text);
      return [...new Set([...exact, ...nodes.filter(has)])];
    }

    legend() {
      const keys = Object.entries(STATUSES).map(([status, text]) => make("span", { class: status }, make("i"), text));
      const { alone, left_out: leftOut } = this.data;
      const unseen = [
        alone ? `${alone.toLocaleString("en")} spectra have no edge.` : "",
        leftOut ? `${leftOut.toLocaleString("en")} more, in the smallest families, are only in the tables.` : "",
      ];
      const help = "Thicker edges are more similar. Click a node; drag to move; Ctrl and the wheel zoom.";
      return make("div", { class: "legend" }, ...keys, make("span", {}, [help, ...unseen].join(" ")), this.note);
    }

    choose(node) {
      this.chosen = node;
      if (this.list) this.list.value = this.data.families[node];
      if (this.points.has(node)) this.draw();
      else this.arrange(node);
      this.describe(node);
    }

    arrange(start) {
      const family = new Set([start]);
      for (const node of family) for (const other of this.neighbours[node]) family.add(other.node);
      const nodes = [...family].slice(0, MOST_DRAWN).sort((a, b) => a - b);
      const places = new Map(nodes.map((node, place) => [node, place]));
      this.edges = this.data.edges.filter(([a, b]) => places.has(a) && places.has(b));
      const points = layout(nodes.length, this.edges.map(([a, b]) => [places.get(a), places.get(b)]));
      this.points = new Map(nodes.map((node, place) => [node, points[place]]));
      this.note.textContent = family.size > nodes.length ? `Only ${nodes.length} of this family's ${family.size} nodes are drawn.` : "";
      this.fit();
    }

    fit() {
      const size = [this.picture.clientWidth, this.picture.clientHeight];
      const spans = [0, 1].map((axis) => {
        const values = [...this.points.values()].map((point) => point[axis]);
        return [Math.min(...values), Math.max(...values)];
      });
      const scales = spans.map(([low, high], axis) => (size[axis] - 2 * MARGIN) / (high - low || 1));
      this.scale = Math.max(Math.min(...scales, LONGEST_EDGE), 1);
      this.origin = spans.map(([low, high], axis) => size[axis] / 2 - (this.scale * (low + high)) / 2);
      this.draw();
    }

    at(node) {
      return this.points.get(node).map((value, axis) => this.origin[axis] + this.scale * value);
    }

    draw() {
      const { labels, statuses } = this.data, nodes = [...this.points.keys()];
      const lines = this.edges.map(([a, b, score]) => {
        const [[x1, y1], [x2, y2]] = [this.at(a), this.at(b)];
        const width = 1 + 6 * Math.max(Math.min(score, 1) - 0.6, 0);
        return make("line", { x1, y1, x2, y2, "stroke-width": width, class: [a, b].includes(this.chosen) ? "near" : "" });
      });
      const radius = Math.min(Math.max(this.scale / 3, 4.5), 8);
      const circles = nodes.map((node) => {
        const [cx, cy] = this.at(node);
        const kinds = `${statuses[node] ?? "unknown"}${node === this.chosen ? " chosen" : ""}`;
        return make("circle", { cx, cy, r: radius, class: kinds, "data-node": node }, make("title", {}, labels[node]));
      });
      const near = lines.filter((line) => line.classList.contains("near"));
      this.picture.replaceChildren(...lines, ...near, ...circles, ...this.texts(nodes));
    }

    // The most useful labels first. One that would cover another, or a node, is left out until a zoom.
    texts(nodes) {
      const { labels, statuses } = this.data, [x0, y0] = this.at(this.chosen);
      const label = (node) => {
        const [x, y] = this.at(node), text = labels[node];
        return { x, y: y - 12, text: text.length > 24 ? `${text.slice(0, 23)}\u2026` : text, kind: "", isNamed: statuses[node] === "named" };
      };
      const shifts = this.neighbours[this.chosen].filter(({ node }) => this.points.has(node)).map(({ node, difference }) => {
        const [x, y] = this.at(node);
        return { x: (x + x0) / 2, y: (y + y0) / 2 + 4, text: signed(difference), kind: "shift" };
      });
      const others = nodes.filter((node) => node !== this.chosen);
      const named = others.filter((node) => statuses[node]), unnamed = others.filter((node) => !statuses[node]);
      const placed = [], centres = nodes.map((node) => this.at(node));
      for (const one of [label(this.chosen), ...named.map(label), ...shifts, ...unnamed.map(label)]) {
        const covers = (other) =>
          Math.abs(one.y - other.y) < LETTER.height &&
          Math.abs(one.x - other.x) < (LETTER.width * (one.text.length + other.text.length)) / 2;
        const hides = ([x, y]) =>
          Math.abs(one.y - LETTER.height / 3 - y) < LETTER.height * 0.8 &&
          Math.abs(one.x - x) < (LETTER.width * one.text.length) / 2 + 3;
        if (!placed.length || !(placed.some(covers) || (!one.isNamed && centres.some(hides)))) placed.push(one);
      }
      return placed.map(({ x, y, text, kind }) => make("text", { x, y, class: kind }, text));
    }

    describe(node) {
      const { labels, facts, drawings, smiles, rows } = this.data;
      const parts = [make("div", {}, make("b", {}, labels[node]))];
      if (rows && String(node) !== this.root.dataset.chosen) {
        const sends = { "data-input": this.root.dataset.opens, "data-value": rows[node] };
        parts.push(make("button", { type: "button", ...sends }, "Show this feature"));
      }
      if (Object.hasOwn(drawings, smiles[node])) parts.push(make("img", { src: drawings[smiles[node]], alt: "Its structure" }));
      const row = (tag, ...cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
      const links = [...this.neighbours[node]].sort((a, b) => b.score - a.score).map((link) => {
        const button = make("button", { type: "button" }, labels[link.node]);
        button.onclick = () => this.choose(link.node);
        return row("td", button, signed(link.difference), link.score.toFixed(3));
      });
      parts.push(make("table", {}, row("th", "Linked to", "\u0394 m/z", "Score"), ...links));
      const known = Object.entries(facts).filter(([, values]) => values[node] !== null);
      const items = known.flatMap(([name, values]) => [make("dt", {}, name), make("dd", {}, String(values[node]))]);
      this.about.replaceChildren(...parts, make("dl", {}, ...items));
    }

    listen() {
      let held = null;
      this.picture.onpointerdown = (event) => {
        held = { node: event.target.dataset.node, x: event.clientX, y: event.clientY };
        this.picture.setPointerCapture(event.pointerId);
        if (held.node) this.choose(Number(held.node));
      };
      this.picture.onpointermove = ({ clientX, clientY }) => {
        if (!held) return;
        const [moved, scale] = held.node ? [this.points.get(Number(held.node)), this.scale] : [this.origin, 1];
        moved[0] += (clientX - held.x) / scale;
        moved[1] += (clientY - held.y) / scale;
        Object.assign(held, { x: clientX, y: clientY });
        this.draw();
      };
      this.picture.onlostpointercapture = () => (held = null);
      this.picture.ondblclick = () => this.fit();
      this.picture.addEventListener("wheel", (event) => {
        if (!event.ctrlKey && !event.metaKey) return; // the wheel alone scrolls the page
        event.preventDefault();
        const frame = this.picture.getBoundingClientRect(), factor = event.deltaY < 0 ? 1.15 : 1 / 1.15;
        const pointer = [event.clientX - frame.left, event.clientY - frame.top];
        this.origin = this.origin.map((value, axis) => pointer[axis] + factor * (value - pointer[axis]));
        this.scale *= factor;
        this.draw();
      }, { passive: false });
    }
  }

  function start() {
    for (const root of document.querySelectorAll(".explorer:empty")) new Explorer(root);
  }

  start();
  new MutationObserver(start).observe(document.body, { childList: true, subtree: true });
})();
