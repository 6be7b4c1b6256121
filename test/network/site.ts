import { readFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../support/scratch.ts";

/** Starts a web server on loopback that records what it is asked. */
export function startSite(answer, tls = undefined) {
  const seen = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    tls,
    async fetch(request) {
      const { url, method } = request;
      seen.push({ url, method, headers: Object.fromEntries(request.headers), body: await request.text() });
      return answer(request);
    },
  });
  return { seen, url: server.url, port: server.port, [Symbol.dispose]: () => server.stop(true) };
}

/** Makes a self-signed certificate, so `file` is its authority too. It needs openssl. */
export function certificateFor(names) {
  const cwd = scratch();
  const order = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert -subj /CN=x";
  Bun.spawnSync(["openssl", ...order.split(" "), "-addext", `subjectAltName=${names}`], { cwd });
  const [cert, key] = ["cert", "key"].map((file) => readFileSync(join(cwd, file), "utf8"));
  return { tls: { cert, key }, file: join(cwd, "cert") };
}
