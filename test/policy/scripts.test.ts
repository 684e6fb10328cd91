import { expect, test } from "vitest";
import { broken, edit, findings, messagesOf, report, script, SETTINGS } from "./support";

const JOINER = script("nomad", edit(SETTINGS.nomad, { "server.bootstrap_expect": undefined }));
const URL = "https://example.com/nomad/${V}/nomad_${V}_linux_amd64.zip";

test.each([
  `V=0.12.5\ncurl -sLo /tmp/n.zip ${URL}`,
  `export V="0.12.5"\nFROM="${URL}"\nwget -q "$FROM"`,
  `V=\${NOMAD_VERSION:-0.12.5}\nsudo curl ${URL} | funzip > /usr/bin/nomad`,
  `: "\${V:=0.12.5}"\ntimeout 60 curl -O ${URL}`,
  `if [ -z "$V" ]; then V=0.12.5; fi\ncurl -O ${URL}`,
  `[ -n "$V" ] || V=0.12.5\ncurl -O ${URL}`,
  `V=0.12.5\nif ! command -v nomad; then\n FROM=${URL}\n curl -O $FROM\nfi`,
  `V=0.12.5\nif [ "$(arch)" = arm ]; then U=${URL.replace("amd", "arm")}; else U=${URL}; fi\ncurl -O $U`,
  `V=0.12.5\nretry 5 curl --url=${URL} -O`,
  `V=0.12.5\nuntil curl -fO ${URL}; do sleep 1; done`,
  `V=0.12.5\ncurl -O ${URL}\ncurl -O https://example.com/nomad-driver-podman_0.6.1_linux_amd64.zip`,
  'get() { curl -O "https://example.com/$1/$2/$1_$2_linux_amd64.zip"; }\nget nomad 0.12.5',
  "V=0.12.5\napt-get install -y nomad=$V-1",
  "source /etc/os-release\nV=0.12.5\nyum install -y nomad-$V",
  "V=0.12.5\naws s3 cp s3://bucket/nomad_${V}_linux_amd64.zip /tmp/",
  "V=v0.12.5\ncurl -O https://example.com/nomad/${V#v}/x.zip",
  "V=v0.12.5\ncurl -O https://example.com/nomad_${V/v/}_linux_amd64.zip",
  "for p in nomad:0.12.5 consul:1.21.4; do curl -O https://example.com/${p%%:*}/${p##*:}/x.zip; done",
  "V=0.12.5\ncurl -O https://example.com/nomad/$${V}/nomad_$${V}_linux_amd64.zip",
  'NOMAD_VERSION=0.12.5\n/opt/install-nomad --version "$NOMAD_VERSION"',
  'NOMAD_VERSION="0.12.5"\ncurl -o nomad.zip "${MIRROR}/${NOMAD_VERSION}/linux.zip"',
])("the release is found in %j", async (install) => {
  const text = JOINER.replace("\n", () => `\n${install}\n`);
  expect(await broken(text)).toContain("joiner-founds-cluster");
  expect(await broken(text.replace("0.12.5", "1.10.5"))).toEqual([]);
});

test("a script that installs an unsafe release is judged for it, though it shows no settings", async () => {
  const found = await findings(`#!/bin/bash\nV=0.12.5\ncurl -O ${URL}\nsystemctl start nomad\n`);
  expect(messagesOf(found, "known-bad-version")).toContain("0.12.5");
  expect(messagesOf(found, "acls-enabled")).toBe("");
  expect(messagesOf(found, "not-checked")).not.toBe("");
});

test.each([
  "bash /opt/image/start-nomad-server.sh --voters 3",
  "/opt/consul/bin/run-consul --server",
  "ansible-playbook consul.yml",
])("%j shows no settings, and that is said", async (line) => {
  const result = await report(`#!/bin/bash\n${line}\n`);
  expect(messagesOf(result.findings, "not-checked")).not.toBe("");
});

test("the Consul image with no command is a development server", async () => {
  expect(await broken("#!/bin/sh\ndocker run -d hashicorp/consul:1.21.4\n")).toContain("lone-server");
});
