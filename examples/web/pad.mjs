// A canvas that holds a drawing or a picture.

const SIZE = 280;
const LARGEST_SIDE = 2048;

export class Pad {
  #context;
  #ink; // The bounds of a drawing: left, top, right and bottom.
  #hasPhoto = false;

  constructor(canvas, onChange) {
    this.#context = canvas.getContext("2d", { willReadFrequently: true });
    let last;
    const draw = (event) => {
      const box = canvas.getBoundingClientRect();
      const point = [((event.clientX - box.left) / box.width) * SIZE, ((event.clientY - box.top) / box.height) * SIZE];
      this.#stroke(last ?? point, point);
      last = point;
      onChange();
    };
    canvas.addEventListener("pointerdown", (event) => {
      if (this.#hasPhoto) return;
      canvas.setPointerCapture(event.pointerId);
      draw(event);
    });
    canvas.addEventListener("pointermove", (event) => last && draw(event));
    canvas.addEventListener("lostpointercapture", () => (last = undefined));
    this.clear();
  }

  get isEmpty() {
    return !this.#ink && !this.#hasPhoto;
  }

  get hasPhoto() {
    return this.#hasPhoto;
  }

  clear() {
    this.#resize(SIZE, SIZE);
    this.#hasPhoto = false;
  }

  show(bitmap) {
    const scale = Math.min(1, LARGEST_SIDE / Math.max(bitmap.width, bitmap.height));
    const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.max(1, Math.round(side * scale)));
    this.#resize(width, height);
    this.#context.drawImage(bitmap, 0, 0, width, height);
    this.#hasPhoto = true;
  }

  // A drawing is centred, with the margin that handwritten digits have in MNIST. Past the canvas pixels are
  // transparent, which satu takes for white.
  pixels() {
    const { canvas } = this.#context;
    if (!this.#ink) return this.#context.getImageData(0, 0, canvas.width, canvas.height);
    const [left, top, right, bottom] = this.#ink;
    const side = Math.round(1.4 * (Math.max(right - left, bottom - top) + this.#context.lineWidth));
    return this.#context.getImageData((left + right - side) / 2, (top + bottom - side) / 2, side, side);
  }

  #resize(width, height) {
    Object.assign(this.#context.canvas, { width, height });
    Object.assign(this.#context, { fillStyle: "white", lineWidth: 22, lineCap: "round" });
    this.#context.fillRect(0, 0, width, height);
    this.#ink = undefined;
  }

  #stroke(from, to) {
    this.#context.beginPath();
    this.#context.moveTo(...from);
    this.#context.lineTo(to[0] + 0.01, to[1]); // A line of no length leaves no dot.
    this.#context.stroke();
    const [x, y] = to.map((place) => Math.min(Math.max(place, 0), SIZE));
    const [left, top, right, bottom] = this.#ink ?? [x, y, x, y];
    this.#ink = [Math.min(left, x), Math.min(top, y), Math.max(right, x), Math.max(bottom, y)];
  }
}
