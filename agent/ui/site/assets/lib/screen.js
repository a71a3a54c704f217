// The whole page is drawn again whenever anything has changed, at most once a frame.

let draw = () => {};
let due = false;

/** @param {() => void} drawPage */
export function drawWith(drawPage) {
  draw = drawPage;
  draw();
}

export function redraw() {
  if (due) return;
  due = true;
  requestAnimationFrame(() => {
    due = false;
    draw();
  });
}

/** @type {Map<string, unknown>} */
let states = new Map();
/** @type {Map<string, unknown>} */
let earlierStates = new Map();

/**
 * Returns state that lasts for as long as every drawing asks for it.
 * @template {object} T
 * @param {string} name
 * @param {() => T} make
 * @returns {T}
 */
export function remember(name, make) {
  const state = states.get(name) ?? earlierStates.get(name) ?? make();
  states.set(name, state);
  return /** @type {T} */ (state);
}

/** Ends a drawing. State that it has not asked for is dropped, and told so if it has a `stop`. */
export function sweep() {
  for (const [name, state] of earlierStates) {
    if (!states.has(name)) /** @type {{stop?: () => void}} */ (state).stop?.();
  }
  [earlierStates, states] = [states, new Map()];
}

/** @returns {unknown[]} all that is remembered */
export const remembered = () => [...new Set([...earlierStates.values(), ...states.values()])];
