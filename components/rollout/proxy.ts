/** The proxy that Go's client would take from the environment. The libraries for Node know no CIDR blocks or subdomains. */
import { BlockList, isIP } from "node:net";

const LOOPBACK = "localhost,127.0.0.0/8,::1";

function covers(rule: string, host: string, port: string): boolean {
  const [address = "", bits] = rule.split("/");
  const family = isIP(address);
  if (family) {
    const type = family === 4 ? "ipv4" : "ipv6";
    const [block, most] = [new BlockList(), family === 4 ? 32 : 128];
    if (!/^\d*$/.test(bits ?? "") || Number(bits) > most) return false;
    block.addSubnet(address, Number(bits ?? most), type);
    return isIP(host) === family && block.check(host, type);
  }
  const [, name = "", only = port] = /^\*?(.*?)(?::(\d+))?$/.exec(rule) ?? [];
  const below = host.endsWith(name.startsWith(".") ? name : `.${name}`);
  return rule === "*" || (name !== "" && only === port && (below || host === name));
}

export function proxyFor(server: string, env: NodeJS.ProcessEnv): string | undefined {
  if (!URL.canParse(server)) return undefined;
  const { protocol, hostname, port } = new URL(server);
  const variable = (name: string): string => env[name] || env[name.toLowerCase()] || "";
  const proxy = variable(protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY");
  const [host, number] = [hostname.replaceAll(/[[\]]/g, ""), port || (protocol === "https:" ? "443" : "80")];
  const rules = `${LOOPBACK},${variable("NO_PROXY")}`.toLowerCase().split(",");
  if (!proxy || rules.some((rule) => covers(rule.trim(), host, number))) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}
