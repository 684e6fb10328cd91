/** A Consul cluster with everything that stands beside it: a chart, its webhook, DNS clients and Prometheus. */
import { Resolver } from "node:dns/promises";
import { join } from "node:path";
import { connect } from "node:tls";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import versions from "./lab/versions.json";
import { CORE, Deployment, PATIENT } from "./support/deployment";
import { eventually, RESTRICTED } from "./support/namespace";

describe.skipIf(CORE)("the mesh", () => {
  let consul: Deployment;
  let founders: string[];

  beforeAll(async () => {
    consul = await Deployment.create("consul", {
      version: versions.consul.at(-1),
      config: PATIENT,
      autopilot: { serverStabilizationTimeSec: 2 },
      prometheus: true,
      anonymousDns: true,
      chart: join(__dirname, "chart"),
      edit: "assignUser",
      platform: {
        openshift: true,
        serviceAccountName: "servers",
        priorityClassName: "system-cluster-critical",
        hostnames: ["Consul.example.com"],
        networkPolicy: { callers: [{ namespaceSelector: {} }], egress: [{ ports: [{ port: 443 }] }] },
      },
    });
    await consul.namespace.kubectl("create", "serviceaccount", "servers");
    await consul.up();
    founders = await consul.expectVoters(3);
  });
  afterAll(async () => {
    await consul.namespace.kubectl(
      "delete",
      "mutatingwebhookconfiguration",
      consul.namespace.name,
      "--ignore-not-found",
    );
    await consul.dispose();
  });

  async function secret(name: string, key: string) {
    return atob((await consul.namespace.get("secret", name)).data[key]);
  }

  /** Does from a pod what the chart's own do, with nothing but its values. */
  async function expectValuesWork() {
    const { global, externalServers, server } = JSON.parse(await secret("neighbour", "values"));
    expect(server).toEqual({ enabled: false });
    const from = (name: string, { secretName, secretKey }: any) => ({
      name,
      valueFrom: { secretKeyRef: { name: secretName, key: secretKey } },
    });
    await consul.namespace.run("user", {
      image: global.image,
      command: ["sh", "-c", 'echo "$CA" >/tmp/ca; consul acl policy list -ca-file=/tmp/ca'],
      env: [
        from("CA", global.tls.caCert),
        from("CONSUL_HTTP_TOKEN", global.acls.bootstrapToken),
        {
          name: "CONSUL_HTTP_ADDR",
          value: `https://${externalServers.hosts[0]}:${externalServers.httpsPort}`,
        },
        { name: "CONSUL_TLS_SERVER_NAME", value: externalServers.tlsServerName },
      ],
    });
    await eventually(
      async () => expect(await consul.namespace.kubectl("logs", "user")).toContain("global-management"),
      60_000,
    );
    await consul.namespace.kubectl("delete", "pod", "user");

    const [{ status }] = await consul.namespace.servers();
    const ca = await secret(global.tls.caCert.secretName, global.tls.caCert.secretKey);
    const grpc = connect({
      host: status.podIP,
      port: externalServers.grpcPort,
      servername: externalServers.tlsServerName,
      ca,
      ALPNProtocols: ["h2"],
    });
    await new Promise((resolve, reject) => grpc.once("secureConnect", resolve).once("error", reject));
    expect(grpc.getPeerCertificate().subjectaltname).toContain("DNS:consul.example.com");
    grpc.destroy();
  }

  const lookUp = () => {
    const resolver = new Resolver({ timeout: 3000, tries: 1 });
    resolver.setServers([consul.outputs.dnsAddress]);
    return resolver.resolve4("consul.service.consul");
  };

  test("the servers run as whichever user they are given, with the account and the priority", async () => {
    expect(await consul.namespace.kubectl("exec", consul.member(0), "--", "id", "-u")).toBe("50123");
    const [{ spec }] = await consul.namespace.servers();
    expect(spec).toMatchObject({
      serviceAccountName: "servers",
      priorityClassName: "system-cluster-critical",
    });
    expect(await consul.namespace.names("networkpolicies")).toHaveLength(1);
    expect((await consul.try("preview")).changes).toEqual({ same: expect.any(Number) });
  });

  test("a chart reaches the servers by chartValues, and still does after a new admin token", async () => {
    await expectValuesWork();
    const { changes } = await consul.up({ rotate: { token: 1 } });
    expect(changes).not.toHaveProperty("replace");
    await expectValuesWork();
  });

  test("Prometheus scrapes each pod by its annotations, with a token that can do nothing else", async () => {
    const { metricsToken } = consul.outputs;
    for (const { metadata, status } of await consul.namespace.servers()) {
      const note = (key: string) => metadata.annotations[`prometheus.io/${key}`];
      const origin = `${note("scheme")}://${status.podIP}:${note("port")}`;
      const path = `${note("path")}?format=${note("param_format")}`;
      expect(await consul.api.text(origin, path, metricsToken)).toMatch(/^consul_runtime_num_goroutines \d/m);
      await expect(consul.api.call(origin, "PUT", "/v1/kv/a", 1, metricsToken)).rejects.toThrow("403");
    }
  });

  test("DNS answers on port 53 while anonymousDns is on", async () => {
    await eventually(async () => expect(await lookUp()).toHaveLength(3), 60_000);
    const lives = await consul.namespace.lives();
    await consul.up({ anonymousDns: false });
    await eventually(() => expect(lookUp()).rejects.toThrow(/ENOTFOUND|ENODATA/), 60_000);
    expect(await consul.namespace.lives()).toEqual(lives);
  });

  test("the servers return from a full stop while the injector's webhook blocks every other pod", async () => {
    const { name } = consul.namespace;
    const webhook = {
      name: "injector.example.com",
      objectSelector: { matchExpressions: [{ key: "app", operator: "NotIn", values: ["consul"] }] },
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } },
      rules: [{ operations: ["CREATE"], apiGroups: [""], apiVersions: ["v1"], resources: ["pods"] }],
      clientConfig: { service: { name: "injector", namespace: name } },
      failurePolicy: "Fail",
      sideEffects: "None",
      admissionReviewVersions: ["v1"],
    };
    const type = { apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration" };
    await consul.namespace.apply({ ...type, metadata: { name }, webhooks: [webhook] });
    const overrides = JSON.stringify({
      spec: { containers: [{ name: "a", image: "a", securityContext: RESTRICTED }] },
    });
    const another = () =>
      consul.namespace.kubectl("run", "a", "--image=a", "--dry-run=server", `--overrides=${overrides}`);
    await eventually(() => expect(another()).rejects.toThrow("failed calling webhook"));

    await consul.namespace.kubectl("delete", "pods", "--all");
    expect(await consul.expectVoters(3)).toEqual(founders);
    // The trial and the snapshot's pod get past it too.
    await consul.up({ restart: 1, pauseAfter: 1, snapshots: { everyMinutes: 1 } });
    await eventually(async () =>
      expect((await consul.namespace.get("jobs")).items[0]?.status.succeeded).toBe(1),
    );
  });
});
