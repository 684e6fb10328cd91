/** The way to AWS's APIs, with the endpoints, proxies and CA bundle that the provider would use. */
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import type { NodeHttpHandler as Handler } from "@smithy/node-http-handler";
import { proxyFor } from "../../../rollout/proxy";
import type { CallSettings, Credentials } from "../layout";
import { HttpProxyAgent, HttpsProxyAgent, NodeHttpHandler } from "./sdk";

/** For each service, its names in the provider's `endpoints`. */
const ENDPOINT_KEYS = {
  autoscaling: ["autoscaling"],
  ec2: ["ec2"],
  elbv2: ["elbv2", "elasticloadbalancingv2"],
  kms: ["kms"],
  s3: ["s3", "s3api"],
  ssm: ["ssm"],
  sts: ["sts"],
};

export type Service = keyof typeof ENDPOINT_KEYS;

export function expandHome(path: string): string {
  return path.replace(/^~(?=\/)/, homedir());
}

/** The provider's settings come before the environment's. */
function proxyVariables({ httpProxy, httpsProxy, noProxy }: CallSettings): NodeJS.ProcessEnv {
  const given = Object.entries({ HTTP_PROXY: httpProxy, HTTPS_PROXY: httpsProxy, NO_PROXY: noProxy });
  const environment = { ...process.env, ...Object.fromEntries(given.filter(([, value]) => value)) };
  // It also sends HTTPS through its httpProxy, unless it has another for that.
  return { ...environment, HTTPS_PROXY: environment.HTTPS_PROXY || environment.https_proxy || httpProxy };
}

function requestHandler(settings: CallSettings): Pick<Handler, "handle" | "destroy"> {
  const bundle = settings.customCaBundle || process.env.AWS_CA_BUNDLE;
  const tls = {
    ca: bundle ? [readFileSync(expandHome(bundle), "utf8")] : undefined,
    rejectUnauthorized: !settings.insecure,
  };
  const variables = proxyVariables(settings);
  const handlers = new Map<string | undefined, Handler>();
  const open = (proxy: string | undefined): Handler => {
    const options = { keepAlive: true, ...tls };
    const agents = proxy
      ? {
          httpAgent: new HttpProxyAgent({ ...options, proxy }),
          httpsAgent: new HttpsProxyAgent({ ...options, proxy, proxyRequestOptions: tls }),
        }
      : { httpsAgent: options };
    return new NodeHttpHandler({ connectionTimeout: 10_000, socketTimeout: 60_000, ...agents });
  };
  return {
    handle(request, options) {
      const { protocol, hostname, port } = request;
      const proxy = proxyFor(`${protocol}//${hostname}${port ? `:${port}` : ""}`, variables);
      const handler = handlers.get(proxy) ?? open(proxy);
      handlers.set(proxy, handler);
      return handler.handle(request, options);
    },
    destroy: () => handlers.forEach((handler) => handler.destroy()),
  };
}

/** All of a client's options but its credentials. */
export function transport({ region, profile, provider = {} }: Credentials, service: Service): object {
  const endpoints: Record<string, string | undefined> = Object.assign({}, ...(provider.endpoints ?? []));
  const endpoint = ENDPOINT_KEYS[service].map((key) => endpoints[key]).find(Boolean);
  const { useFipsEndpoint, useDualstackEndpoint } = provider;
  return {
    region: (service === "sts" && provider.stsRegion) || region,
    profile,
    ...(endpoint ? { endpoint } : { useFipsEndpoint, useDualstackEndpoint }),
    ...(service === "s3" && { forcePathStyle: provider.s3UsePathStyle }),
    // Limits are shared by the whole account, so throttling can last. The SDK backs off between attempts.
    maxAttempts: 8,
    requestHandler: requestHandler(provider),
  };
}
