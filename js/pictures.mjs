// The pixels of whatever a canvas can draw.
import { invalid } from "./engine.mjs";

const DRAWABLE = [
  "HTMLCanvasElement", "OffscreenCanvas", "HTMLImageElement", "HTMLVideoElement", "ImageBitmap", "VideoFrame",
];

const isDrawable = (value) => DRAWABLE.includes(value?.[Symbol.toStringTag]);
const isPixels = (value) => ArrayBuffer.isView(value?.data) && value.width !== undefined;
export const isPicture = (value) => isDrawable(value) || isPixels(value);

let context; // Kept, since a video gives many frames of one size.

// Rows of RGBA bytes, as in an ImageData.
export function pixelsOf(picture) {
  if (!isPicture(picture)) throw invalid("a picture is an ImageData, a canvas, an image, a video or a frame of one");
  if (isPixels(picture)) {
    const { data, width, height } = picture;
    const whole = Number.isInteger(width) && Number.isInteger(height);
    if (whole && data.BYTES_PER_ELEMENT === 1 && data.length === 4 * width * height) return picture;
    throw invalid(`a picture of ${width} by ${height} pixels takes 4 bytes for each, not ${data.byteLength} in all`);
  }
  const width = picture.videoWidth ?? picture.naturalWidth ?? picture.displayWidth ?? picture.width;
  const height = picture.videoHeight ?? picture.naturalHeight ?? picture.displayHeight ?? picture.height;
  if (!width || !height) throw invalid("the picture is empty, or has not loaded yet");
  if (context?.canvas.width !== width || context.canvas.height !== height) {
    context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    context.globalCompositeOperation = "copy";
  }
  try {
    context.drawImage(picture, 0, 0, width, height);
    return context.getImageData(0, 0, width, height);
  } catch (error) {
    context = undefined; // A picture from another origin would spoil it for all later ones.
    throw invalid(`the picture cannot be read: ${error.message}`);
  }
}
