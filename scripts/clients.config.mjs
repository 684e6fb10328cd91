// Replaces the compiled `sdk` module of each cloud platform with a bundle, so that users install no cloud client.
import { licences } from "./licences.mjs";

const bundle = (platform, source, compiled, format) => ({
  input: `components/platforms/${platform}/runtime/${source}`,
  platform: "node",
  // The WebSocket library looks for these, and works without them.
  external: ["bufferutil", "utf-8-validate"],
  output: {
    file: `dist/components/platforms/${platform}/runtime/${compiled}`,
    format,
    dynamicImportInCjs: false,
    codeSplitting: false,
    comments: false,
    minify: { compress: false, mangle: false },
    postFooter: licences,
  },
});

export default [bundle("aws", "sdk.ts", "sdk.js", "cjs"), bundle("kubernetes", "sdk.mts", "sdk.mjs", "esm")];
