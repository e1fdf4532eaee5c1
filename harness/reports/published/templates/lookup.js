
// What affects the visitor's versions. All judging was done in verdicts/inference.py: this only finds their place.

// Indexed by that module's Status: the heading that it goes under, and the reason.
const STATUSES = [
  ["Affected", "measured"],
  ["Affected", "inferred: releases on both sides crash"],
  ["Unknown", "no measurement settles it"],
  ["Not affected", "measured"],
  ["Unknown", "not measured, though the case expects no crash"],
  ["Not affected", "inferred: releases on both sides do not crash"],
  ["Unknown", "outside the releases measured; the nearest does not crash"],
  ["Not applicable", "the reproducer cannot run on this version, so it was not tried"],
];
const UNKNOWN = 2;
const VERSION = /^v?(\d+(?:\.\d+)*)(?:[-.]?(a|b|rc)(\d+))?(?:[-.]?post(\d+))?(?:[-.]?dev(\d+))?(?:\+[\w.]+)?$/i;

// Numbers that sort as PEP 440 does. Any other version counts as its leading numbers.
function versionKey(text) {
  const [, release, stage, pre, post, dev] = text.match(VERSION) ?? text.match(/^(\d+(?:\.\d+)*)/) ?? [0, "0"];
  const rank = stage ? ["a", "b", "rc"].indexOf(stage.toLowerCase()) : dev && !post ? -1 : 3;
  return [...Object.assign(Array(8).fill(0), release.split(".")), rank, pre ?? 0, post ?? -1, dev ?? 1e9].map(Number);
}

function compareVersions(one, other) {
  const key = versionKey(other);
  return versionKey(one).map((number, index) => number - key[index]).find(Boolean) ?? 0;
}

// Each listed package, with its versions. "" stands for one that is not exact.
function readVersions(text) {
  const listed = new Map();
  const pairs = /(?<![\w.-])([a-z][\w.-]*)(?:\[.*?\])?["']?(?:[ \t]*([=<>~!:@]+)[ \t]*["']?|[ \t]+(?=v?\d)|(?![\w.-]))(v?\d[\w.+*!]*)?/gi;
  const plain = text.replace(/#.*/g, "").replace(/;.*(python_|sys_|platform_|os_name|extra).*/g, "").replace(/\bname = "(.*)"\s+version\b/g, "$1");
  for (const [, spelled, operator, version = ""] of plain.matchAll(pairs)) {
    const name = spelled.toLowerCase().replace(/[-_.]+/g, "-").replace(/^pytorch$/, "torch");
    // Python 3.12 is a series of releases, whereas torch 1.8 is 1.8.0.
    const isExact = !/[<>~!]/.test(operator ?? "") && VERSION.test(version) && (name !== "python" || /\..*\./.test(version));
    listed.set(name, [...new Set([...(listed.get(name) ?? []), isExact ? version : ""])]);
  }
  for (const [name, versions] of listed) if (versions.some(Boolean)) listed.set(name, versions.filter(Boolean));
  return listed;
}

// The status of the case's gravest trigger, and what it depends on besides.
function judge([points, triggers], version, listed) {
  const older = points.filter((point) => compareVersions(point, version) < 0).length;
  const equal = points.flatMap((point, index) => (compareVersions(point, version) ? [] : 2 * index + 1));
  const judged = triggers.map(([, statuses, alongside]) => {
    const status = Math.min(...(equal.length ? equal : [2 * older]).map((position) => statuses[position]));
    const others = status < UNKNOWN ? Object.entries(alongside).filter(([, seen]) => seen.length) : [];
    const differs = others.some(([name, seen]) => listed.get(name)?.every((own) => own && seen.every((one) => compareVersions(one, own))));
    const company = others.map(([name, seen]) => `${name} ${seen.join(" or ")}`).join(", ");
    if (differs) return [UNKNOWN, `it crashes with ${company}, and your list differs`];
    return [status, STATUSES[status][1] + (company && `, with ${company}`)];
  });
  return judged.sort((one, other) => one[0] - other[0] || one[1].length - other[1].length)[0] ?? [UNKNOWN, STATUSES[UNKNOWN][1]];
}

function lookUp(text) {
  const listed = readVersions(text);
  const found = new Map(STATUSES.map(([heading]) => [heading, []]));
  const covered = new Set();
  for (const [name, line] of lines) {
    const body = document.getElementById(`case:${name}`);
    const packages = JSON.parse(body.dataset.packages);
    const [subject, named] = [packages[0], packages.filter((one) => listed.has(one))];
    named.forEach((one) => covered.add(one));
    for (const version of named.length ? listed.get(subject) ?? [""] : []) {
      const [status, why] = version ? judge(line, version, listed) : [UNKNOWN, `your list has no exact version of ${subject}`];
      found.get(STATUSES[status][0]).push(make("li", {},
        make("a", { href: `#case:${encodeURIComponent(name)}` }, name), ` ${body.querySelector("h3")?.textContent ?? ""}`,
        make("small", {}, version && `${subject} ${version}: `, `${why}. The case: ${body.querySelector(".headline").textContent}.`)));
    }
  }
  const rest = [...listed.keys()].filter((name) => !covered.has(name) && listed.get(name)[0]);
  const said = !covered.size && !rest.length ? "Unknown: no package of this table was found. Write a name and then a version."
    : rest.length && `Unknown: no case here is about ${rest.slice(0, 8).join(", ")}${rest.length > 8 ? ` and ${rest.length - 8} more` : ""}.`;
  const lists = [...found].filter(([, items]) => items.length).map(([heading, items]) =>
    make("details", { open: heading === "Affected" || (heading === "Unknown" && items.length <= 5), className: heading.toLowerCase().replace(" ", "-") + "-cases" },
      make("summary", {}, make("b", {}, heading), ` ${items.length}`), make("ul", {}, items)));
  return make("div", {}, lists, said && make("p", {}, said), make("small", {}, "This covers only the crashes in this table."));
}

document.querySelector("#lookup textarea").addEventListener("input", ({ target }) => {
  target.rows = Math.min(target.value.split("\n").length, 6);
  document.getElementById("answer").replaceChildren(target.value.trim() && lookUp(target.value));
});
