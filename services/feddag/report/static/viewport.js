// Zoom by mouse, touch and keyboard. Moving is the browser's own scrolling.

export const READABLE = 0.85; // the least scale at which a view opens
const [LARGEST, OPENING, STEP] = [4, 1.15, 1.3];
const DRAG = 4; // pixels, up to which a press is still a click

export function viewport(canvas) {
  let [scene, scale, grip, pinch] = [null, 1, null, null];
  const across = () => (canvas.clientWidth - 2) / scene.width;
  const whole = () => Math.min(across(), (canvas.clientHeight - 2) / scene.height, OPENING);

  function resize(wanted) {
    scale = Math.min(Math.max(wanted, Math.min(whole(), READABLE / 2)), LARGEST);
    scene.picture.style.width = `${scene.width * scale}px`;
    scene.picture.style.height = `${scene.height * scale}px`;
  }

  /** What is under the point, by default the middle, stays there. */
  function zoom(factor, point) {
    if (!scene) return;
    const [frame, before] = [canvas, scene.picture].map((each) => each.getBoundingClientRect());
    const { clientX: x = frame.left + frame.width / 2, clientY: y = frame.top + frame.height / 2 } = point ?? {};
    resize(scale * factor);
    const after = scene.picture.getBoundingClientRect();
    const grown = after.width / before.width;
    canvas.scrollBy(after.left + (x - before.left) * grown - x, after.top + (y - before.top) * grown - y);
  }
  const actions = { in: () => zoom(STEP), out: () => zoom(1 / STEP), fit: () => scene && resize(whole()) };

  canvas.addEventListener("keydown", (event) => {
    const action = { "+": actions.in, "=": actions.in, "-": actions.out, 0: actions.fit }[event.key];
    if (!action || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  });
  // A pinch on a touchpad comes as the wheel with Ctrl. The wheel alone still scrolls the page.
  const onWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.min(Math.max(Math.exp(-event.deltaY / 100), 1 / STEP), STEP), event);
  };
  const onTouch = (event) => {
    const [one, other] = event.touches;
    const spread = other && Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
    if (spread && pinch && event.type === "touchmove") {
      if (event.cancelable) event.preventDefault();
      zoom(spread / pinch, { clientX: (one.clientX + other.clientX) / 2, clientY: (one.clientY + other.clientY) / 2 });
    }
    pinch = spread;
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
  for (const type of ["touchstart", "touchmove"]) canvas.addEventListener(type, onTouch, { passive: false });

  canvas.addEventListener("pointerdown", (event) => {
    const held = event.pointerType === "mouse" && event.target !== canvas;
    grip = held && { x: event.clientX, y: event.clientY, left: canvas.scrollLeft, top: canvas.scrollTop };
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!grip || event.buttons !== 1) return;
    const [x, y] = [event.clientX - grip.x, event.clientY - grip.y];
    // With the pointer captured, the click that ends the drag chooses nothing.
    if (Math.hypot(x, y) > DRAG) canvas.setPointerCapture(event.pointerId);
    canvas.scrollTo(grip.left - x, grip.top - y);
  });
  canvas.addEventListener("pointerup", () => (grip = null));

  return {
    ...actions,
    /** Open a scene as wide as the canvas, but never too small to read. */
    show(next) {
      scene = next;
      canvas.replaceChildren(scene.picture);
      const opening = Math.min(Math.max(across(), READABLE), OPENING);
      canvas.style.setProperty("--height", `${Math.ceil(scene.height * opening) + 24}px`);
      resize(opening);
      canvas.scrollTo(0, 0);
    },
    /** Scroll the canvas, and not the page, to a part that lies outside it. */
    reveal(part) {
      const [frame, box] = [canvas, part].map((each) => each.getBoundingClientRect());
      const off = (from, to) =>
        box[from] < frame[from] || box[to] > frame[to] ? (box[from] + box[to] - frame[from] - frame[to]) / 2 : 0;
      canvas.scrollBy(off("left", "right"), off("top", "bottom"));
    },
  };
}
