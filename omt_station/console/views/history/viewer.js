// The source over the CT, in three planes and in 3D, by NiiVue.
import { fileLink } from "../../lib/api.js";
import { button, h, put, row, setText } from "../../lib/dom.js";
import { fixed } from "../../lib/words.js";

const SOFT_TISSUE_PER_MM = 0.053;
const WINDOWS = { "Soft tissue": [0.25, 2.6], Bone: [1.5, 5] }; // in soft tissues
const OPTIONS = {
  backColor: [0, 0, 0, 1],
  crosshairColor: [0.35, 0.75, 1, 0.55],
  crosshairWidth: 0.4,
  crosshairGap: 14,
  show3Dcrosshair: false,
  dragAndDropEnabled: false,
  isOrientCube: false,
  isOrientationTextVisible: false, // its letters are a patient's, and a mouse may be mounted any way round
  scrollRequiresFocus: true,
  logLevel: "error",
};

let library;

function loadLibrary() {
  library ??= new Promise((resolve, reject) => {
    const onerror = () => {
      library = null;
      reject(new Error("NiiVue did not load"));
    };
    document.head.append(h("script", { src: "vendor/niivue/niivue.umd.js", onload: () => resolve(window.niivue), onerror }));
  });
  return library;
}

const release = (context) => context?.getExtension("WEBGL_lose_context")?.loseContext();

export function hasWebGl() {
  const context = h("canvas").getContext("webgl2");
  release(context);
  return Boolean(context);
}

/** Between the scanner's frame and NIfTI's, either way: x and y point the other way. */
const flipped = ([x, y, z]) => [-x, -y, z];

function layers({ files }) {
  const layer = (path, look) => ({ url: fileLink(path), name: path.split("/").at(-1), ...look });
  const [low, high] = WINDOWS["Soft tissue"].map((times) => times * SOFT_TISSUE_PER_MM);
  const ct = layer(files.ct, { colormap: "gray", cal_min: low, cal_max: high });
  return files.source ? [ct, layer(files.source, { colormap: "warm" })] : [ct];
}

function controls(viewer, sources, goTo) {
  const { SLICE_TYPE } = window.niivue;
  const views = { "Planes and 3D": "MULTIPLANAR", "x–y plane": "AXIAL", "x–z plane": "CORONAL", "y–z plane": "SAGITTAL", "3D": "RENDER" };
  const choice = (label, names, act) =>
    h("select", { "aria-label": label, onchange: ({ target }) => act(target.value) }, names.map((name) => h("option", {}, name)));
  const setWindow = (name) => {
    [viewer.volumes[0].cal_min, viewer.volumes[0].cal_max] = WINDOWS[name].map((times) => times * SOFT_TISSUE_PER_MM);
    viewer.updateGLVolume();
  };
  return [
    choice("View", Object.keys(views), (name) => viewer.setSliceType(SLICE_TYPE[views[name]])),
    choice("CT window", Object.keys(WINDOWS), setWindow),
    sources.map((source, index) => button(`Go to source ${index + 1}`, () => goTo(source))),
  ];
}

export async function volumeViewer(root, scan, signal) {
  const canvas = h("canvas", { tabindex: 0, role: "img", "aria-label": "The source over the CT, in three planes and in 3D" });
  const [tools, position] = [row(), h("output", { class: "quiet", "aria-label": "Crosshair" }, "Loading the volume…")];
  put(root, h("div", { class: "viewer" }, canvas), row(tools, position));
  const { Niivue, MULTIPLANAR_TYPE, SHOW_RENDER } = await loadLibrary();
  if (signal.aborted) return;
  const viewer = new Niivue({ ...OPTIONS, multiplanarLayout: MULTIPLANAR_TYPE.ROW, multiplanarShowRender: SHOW_RENDER.ALWAYS });
  signal.addEventListener("abort", () => {
    viewer.cleanup();
    release(canvas.getContext("webgl2"));
  });
  await viewer.attachToCanvas(canvas);
  await viewer.loadVolumes(layers(scan));
  const [, light] = viewer.volumes;
  if (light?.global_max > 0) [light.cal_min, light.cal_max] = [0.05 * light.global_max, light.global_max];
  else if (light) light.opacity = 0;
  viewer.onLocationChange = ({ mm }) => setText(position, `Crosshair at (${flipped(mm).map((each) => fixed(each, 1)).join(", ")}) mm`);
  const goTo = (source) => {
    if (source) viewer.scene.crosshairPos = viewer.mm2frac(flipped(source.centre_mm));
    viewer.createOnLocationChange();
    viewer.drawScene();
  };
  viewer.updateGLVolume();
  goTo(scan.result.sources[0]);
  put(tools, controls(viewer, scan.result.sources, goTo));
}
