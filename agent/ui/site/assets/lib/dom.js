// Pages describe what they show, and patch changes the document to match, so that focus, scrolling and typing survive
// a live update. A string only ever becomes a text node: nothing here can turn it into markup.

/**
 * Props are attributes, but for `key`, which tells siblings apart; `on...`, which are handlers; `style`; `value`;
 * and `ref`, which gets the element after each patch.
 * @typedef {{key?: string | number, style?: Record<string, string>, ref?: (element: HTMLElement) => void}} Special
 * @typedef {Special & {[name: string]: unknown}} Props
 * @typedef {{tag: string, props: Props, children: Part[]}} Tag
 * @typedef {Tag | string} Part
 * @typedef {Part | number | boolean | null | undefined | Children} Child
 * @typedef {Child[]} Children
 */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, Part>} */
const shown = new WeakMap();

/**
 * Describes an element. The selector is a tag with classes, as in "a.button.primary".
 * @param {string} selector
 * @param {Props} [props]
 * @param {...Child} children
 * @returns {Tag}
 */
export function h(selector, props = {}, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: names ? { ...props, class: names } : props, children: flatten(children, []) };
}

/**
 * What is left out stays as an empty text, so that its siblings keep their places.
 * @param {Children} children
 * @param {Part[]} parts
 */
function flatten(children, parts) {
  for (const child of children) {
    if (Array.isArray(child)) flatten(child, parts);
    else if (typeof child === "object" && child) parts.push(child);
    else parts.push(typeof child === "string" || typeof child === "number" ? String(child) : "");
  }
  return parts;
}

/**
 * @param {Element} root
 * @param {...Child} children
 */
export function patch(root, ...children) {
  /** @type {(() => void)[]} */
  const refs = [];
  patchChildren(root, flatten(children, []), refs);
  for (const ref of refs) ref();
}

/** @type {(part: Part | undefined, index: number) => string} */
const identity = (part, index) =>
  typeof part !== "object" ? `text ${index}` : `${part.tag} ${part.props.key === undefined ? index : `key ${part.props.key}`}`;

/**
 * @param {Element} parent
 * @param {Part[]} parts
 * @param {(() => void)[]} refs
 */
function patchChildren(parent, parts, refs) {
  const wanted = new Set(parts.map(identity));
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  [...parent.childNodes].forEach((node, index) => {
    const name = identity(shown.get(node), index);
    if (wanted.delete(name)) kept.set(name, node);
    else node.remove();
  });
  let next = parent.firstChild;
  parts.forEach((part, index) => {
    const name = identity(part, index);
    const node = kept.get(name) ?? create(parent, part);
    kept.delete(name);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    update(node, part, refs);
  });
}

/**
 * @param {Element} parent
 * @param {Part} part
 */
function create(parent, part) {
  if (typeof part === "string") return document.createTextNode("");
  return part.tag === "svg" || parent.namespaceURI === SVG ? document.createElementNS(SVG, part.tag) : document.createElement(part.tag);
}

/**
 * @param {Node} node
 * @param {Part} part
 * @param {(() => void)[]} refs
 */
function update(node, part, refs) {
  const before = shown.get(node);
  if (before === part) return;
  shown.set(node, part);
  if (typeof part === "string") {
    node.nodeValue = part;
    return;
  }
  const element = /** @type {HTMLElement} */ (node);
  const old = typeof before === "object" ? before.props : {};
  // A menu needs its options before it can take a value.
  patchChildren(element, part.children, refs);
  for (const name of Object.keys({ ...old, ...part.props })) {
    if (old[name] !== part.props[name]) setProp(element, name, part.props);
  }
  const { ref } = part.props;
  if (ref) refs.push(() => ref(element));
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {Props} props
 */
function setProp(element, name, props) {
  const value = props[name];
  if (name === "key" || name === "ref") return;
  if (name === "style") {
    for (const [property, text] of Object.entries(props.style ?? {})) element.style.setProperty(property, text);
  } else if (name.startsWith("on")) {
    Reflect.set(element, name, typeof value === "function" ? value : null);
  } else if (name === "value" && "value" in element && element.localName !== "option") {
    // Setting it again would move the caret.
    if (element.value !== String(value ?? "")) element.value = String(value ?? "");
  } else if (value === undefined || value === null || value === false) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? "" : String(value));
  }
}
