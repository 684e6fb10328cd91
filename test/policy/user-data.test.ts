import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileResource } from "../../policy/read/file/reading";
import { Machine } from "../../policy/read/machine";
import { Shell } from "../../policy/read/script/shell";
import {
  broken,
  CLIENT,
  edit,
  findings,
  GOSSIP_KEY,
  messagesOf,
  rulesOf,
  save,
  script,
  SETTINGS,
  TOKEN,
  yaml,
} from "./support";

const SOUND = script("consul");
const EXTRA = "/etc/consul.d/z.hcl";
const FAULT = "enable_script_checks = true";
const unit = (name: string, lines: string) =>
  `cat > /etc/systemd/system/${name} <<'EOF'\n[Service]\n${lines}\nEOF\n`;

test.each([
  `echo '${FAULT}' >> /etc/consul.d/consul.hcl`,
  `printf '%s = %s\\n' enable_script_checks true | sudo tee ${EXTRA} >/dev/null`,
  `sudo bash -c "cat >${EXTRA}" <<EOF\n${FAULT}\nEOF`,
  `cat <<-EOF >${EXTRA}\n\t${FAULT}\n\tEOF`,
  `{ echo 'ui_config {}'; echo '${FAULT}'; } > ${EXTRA}`,
  `cd /etc/consul.d && tee z.hcl <<< '${FAULT}'`,
  `echo '${FAULT}' > /tmp/z.hcl; install -m 0640 /tmp/z.hcl /etc/consul.d/`,
  `echo ${Buffer.from(FAULT).toString("base64")} | base64 -d > ${EXTRA}`,
  `echo 'enable_script_checks = SWITCH' > ${EXTRA}; sed -i 's/SWITCH/true/g' ${EXTRA}`,
  `export ON=true; echo 'enable_script_checks = $ON' | envsubst > ${EXTRA}`,
  `put() { local to="$1"; echo "$2" > "$to"; }; put ${EXTRA} '${FAULT}'`,
  `echo "enable_script_checks = \${CHECKS:-true}" > ${EXTRA}`,
  `ROLE=worker; case $ROLE in boss) ;; worker) echo '${FAULT}' > ${EXTRA};; esac`,
  `if [ "$(hostname)" = a ]; then echo 'ui_config {}' > ${EXTRA}; else echo '${FAULT}' > ${EXTRA}; fi`,
  "nohup /usr/bin/consul agent -config-dir /etc/consul.d \\\n  -enable-script-checks &",
  'FLAGS=(-config-dir=/etc/consul.d); FLAGS+=(-enable-script-checks); consul agent "${FLAGS[@]}"',
  "docker run -d -v /etc/consul.d:/consul/config hashicorp/consul:1.21.4 agent -enable-script-checks",
  unit(
    "consul.service.d/a.conf",
    "Environment='MORE=-ui -enable-script-checks'\nExecStart=\nExecStart=/bin/consul agent \\\n -config-dir=/etc/consul.d $MORE",
  ),
  unit("mesh.service", "ExecStart=/bin/consul agent -config-dir=/etc/consul.d -enable-script-checks"),
  `sed -i 's/^ *#\\?data_dir.*/${FAULT}/' /etc/consul.d/consul.hcl; echo 'data_dir = "/data"' > ${EXTRA}`,
  `V=on-true; echo "enable_script_checks = \${V#on-}" > ${EXTRA}`,
  `printf '[program:a]\\ncommand=consul agent -config-dir /etc/consul.d -enable-script-checks' > /etc/supervisor/conf.d/a.conf`,
  `echo 'exec consul agent -config-dir /etc/consul.d -enable-script-checks' > /etc/init/a.conf`,
  `echo 'exec consul agent -config-dir /etc/consul.d -enable-script-checks' > /etc/sv/a/run`,
  "echo 'services: {a: {image: hashicorp/consul, volumes: [./consul.d:/consul/config], command: agent -enable-script-checks}}' > /etc/compose.yml; cd /etc; docker compose up -d",
  "echo 'services: {a: {image: consul, volumes: [/etc/consul.d:/consul/config], command: [agent, -enable-script-checks]}}' > /a.yml; docker-compose -f /a.yml up",
])("finds the fault in: %s", async (text) => {
  expect(await broken(`${SOUND}${text}\n`)).toEqual(["remote-script-checks"]);
});

test.each([
  `# echo '${FAULT}' > ${EXTRA}`,
  "echo 'never run consul agent -enable-script-checks'",
  `echo '${FAULT}' > /root/notes.hcl`,
  `echo '${FAULT}' > ${EXTRA}; rm -f ${EXTRA}`,
  `echo '${FAULT}' > ${EXTRA}; echo > ${EXTRA}`,
  `echo '${FAULT}' > ${EXTRA}; sed -i 's/^enable_script_checks.*//' ${EXTRA}`,
  `DEBUG=no; if [[ $DEBUG == yes ]]; then echo '${FAULT}' > ${EXTRA}; fi`,
  `unused() { echo '${FAULT}' > ${EXTRA}; }`,
  `if [ "$(hostname)" = first ]; then echo 'bootstrap = true' > ${EXTRA}; fi`,
  'export CONSUL_HTTP_TOKEN="$(fetch token)"; echo "NOMAD_TOKEN=\\$TOKEN" > /root/env',
  `echo 'node_id = "${TOKEN}"' > ${EXTRA}`,
  "echo '- module: elasticsearch' > /etc/filebeat/modules.d/elasticsearch.yml",
  "docker run --rm --name elasticsearch elasticsearch:8.19.1 bin/elasticsearch-certutil ca",
  "docker run -d --name opensearch -v /data:/opensearch nginx",
  'curl -u "elastic:$(fetch password)" https://localhost:9200; curl -u admin:$PASSWORD https://localhost:9200',
  `echo '${" ".repeat(200)}' | sed 's/${" *".repeat(20)}x/y/'`,
])("raises no alarm for: %s", async (text) => {
  expect(await broken(`${SOUND}${text}\n`)).toEqual([]);
});

test.each([
  `KEY='${GOSSIP_KEY}'; echo "encrypt = \\"$KEY\\"" > ${EXTRA}`,
  `consul agent -config-dir=/etc/consul.d -encrypt ${GOSSIP_KEY}`,
  `# the old gossip_key: ${GOSSIP_KEY}`,
  `echo 'acl { tokens { agent = "${TOKEN}" } }' > ${EXTRA}`,
  `export CONSUL_HTTP_TOKEN=${TOKEN}`,
  `consul acl set-agent-token agent ${TOKEN}`,
  `curl -H "X-Consul-Token: ${TOKEN}" localhost:8500`,
  `cat > /etc/key.pem <<EOF\n-----BEGIN EC PRIVATE KEY-----\n${GOSSIP_KEY}\nEOF`,
])("finds the secret once, and does not show it: %s", async (text) => {
  const found = await findings(`${SOUND}${text}\n`);
  expect(found.map(({ rule }) => rule)).toEqual(["secrets-in-user-data"]);
  expect(JSON.stringify(found)).not.toMatch(new RegExp(`${GOSSIP_KEY.slice(0, 12)}|${TOKEN.slice(0, 8)}`));
});

test("user data for other software draws nothing", async () => {
  expect(await findings(`#!/bin/sh\nAPI_TOKEN=${TOKEN}\necho consulting > /etc/motd\n`)).toEqual([]);
});

test("a value that is fetched at boot is not checked, and hides nothing else", async () => {
  const text = `#!/bin/sh\nN=$(fetch count)\ncat > /etc/consul.d/consul.hcl <<EOF\nserver = true\nbootstrap_expect = $N\n$MORE\n${FAULT}\nEOF\n`;
  const found = await findings(text);
  expect(rulesOf(found)).toEqual(["remote-script-checks"]);
  expect(messagesOf(found, "not-checked")).toContain(
    "bootstrap_expect in /etc/consul.d/consul.hcl is not known yet",
  );
});

test("defaults are judged only where the whole configuration is shown", async () => {
  const fragment = `echo 'retry_join = ["a"]' > ${EXTRA}\n`;
  expect(await broken(`#!/bin/sh\n${fragment}`)).toEqual([]);
  expect(await broken(`#!/bin/sh\napt-get install -y consul\n${fragment}`)).toEqual([
    "acls-enabled",
    "gossip-encryption",
    "tls-enabled",
  ]);
  expect(
    await broken(`#!/bin/sh\napt-get install -y consul\naws s3 sync s3://bucket /etc/consul.d\n${fragment}`),
  ).toEqual([]);
});

test.each([
  'V=1.9.2; curl -O "https://releases.hashicorp.com/nomad/$V/nomad_${V}_linux_amd64.zip"',
  "sudo apt-get install -y nomad=1.9.2-1",
  "dnf install -y nomad-1.9.2",
])("reads the version from: %s", async (text) => {
  expect(messagesOf(await findings(`${script("nomad")}${text}\n`), "known-bad-version")).toContain(
    "Nomad 1.9.2",
  );
});

test("data in memory is found", async () => {
  expect(await broken(`${SOUND}mount -t tmpfs tmpfs /consul\n`)).toEqual(["ephemeral-storage"]);
});

test.each([
  ["echo CONSUL_PARTITION=staging > /etc/nomad.d/nomad.env", []],
  ["echo CONSUL_PARTITION=default > /etc/nomad.d/nomad.env", ["partition-mismatch"]],
  [unit("nomad.service.d/a.conf", 'Environment="CONSUL_PARTITION=other"'), ["partition-mismatch"]],
  ["CONSUL_PARTITION=other nomad agent -config /etc/nomad.d", ["partition-mismatch"]],
  ["apt-get install nomad=1.7.2-1", ["partition-mismatch"]],
  ["apt-get install nomad=1.7.3-1", []],
  ["apt-get install consul", ["partition-support"]],
  ["apt-get install consul-enterprise=1.21.4+ent-1", []],
])("a worker in a partition with %s breaks %j", async (text, rules) => {
  const consul = script(
    "consul",
    edit(SETTINGS.consul, { ...CLIENT, partition: "staging", license_path: "/etc/license" }),
  );
  const nomad = script("nomad", edit(SETTINGS.nomad, { server: undefined, "client.enabled": true }));
  expect(await broken(`${consul}${nomad}${text}\n`)).toEqual(rules);
});

test("cloud-config runs its files, packages and commands in order", async () => {
  const config = {
    runcmd: [["sh", "-c", `echo '${FAULT}' >> /etc/consul.d/consul.hcl`]],
    packages: [["consul", "1.15.1-1"]],
    write_files: [
      { path: "/etc/consul.d/consul.hcl", content: SOUND.split("\n").slice(2, -2).join("\n") + "\n" },
    ],
  };
  expect(await broken(`#cloud-config\n${yaml(config)}`)).toEqual([
    "known-bad-version",
    "remote-script-checks",
  ]);
});

test("nothing that is read is run", async () => {
  const marker = join(save({}), "marker");
  await findings(`${SOUND}touch ${marker}\necho "$(touch ${marker})" > ${marker}\n`);
  expect(existsSync(marker)).toBe(false);
});

test.each([
  'a="x  y"; echo $a "$a" \'$a\' \\$a "\\"q\\""',
  'a=1; cat <<EOF\n$a ${a}b \\$a \\\\ "q" \\" one \\\ntwo\nEOF',
  "cat <<'EOF'\n$a \\$a\nEOF",
  'f() { echo "$2-$1"; }; f a "b c"; g() { f "$@"; }; g "d e" f',
  'a=; echo "${a:-d}" "${a:+e}" ${b:=f} $b',
  "for n in 1 2; do printf '%s,%d\\n' $n 5; done; echo -n a; echo -e 'b\\tc'",
  'a=b; [ $a = b ] && echo yes || echo no; if [ -z "$a" ]; then echo 1; elif true; then echo 2; fi',
  'a=v1.2.zip; b=${a#v}; echo "${b%.zip} ${a%%x}"',
  "printf 'a = 1\\n# b = 2\\nb b\\n' | sed -e 's/^#* *b =.*/c/' -e 's/b/d/' -e 's/.*1$/e/'",
  'a="$(echo one | sed s/one/two/)"; a+=x; echo "$a"',
])("prints what Bash prints for: %s", async (text) => {
  const shell = await Shell.open(new Machine(fileResource("test")), { values: new Map() });
  expect(shell.script(text)).toBe(execFileSync("bash", ["-c", text], { encoding: "utf8" }));
});

test.each([
  ["echo 'tmpfs /consul tmpfs size=1g 0 0' >> /etc/fstab", "ephemeral-storage"],
  ["curl -k -u elastic:test-password https://localhost:9200/", "secrets-in-user-data"],
  [`echo 02MV4UU43BK5${"A".repeat(40)} > /etc/consul.d/consul.hclic`, "secrets-in-user-data"],
  ["/opt/elasticsearch/bin/elasticsearch -d -Expack.security.enabled=false", "acls-enabled"],
  [`echo '{"bootstrap": true}' | jq -c . > /etc/consul.d/z.json`, "bootstrap-mode"],
  ["docker run -e ELASTIC_PASSWORD=test-password example/loader", "secrets-in-user-data"],
  [
    "sed -i 's/xpack.security.enabled: true/xpack.security.enabled: false/' /etc/elasticsearch/elasticsearch.yml",
    "acls-enabled",
  ],
])("%s breaks %s", async (text, rule) => {
  expect(await broken(`${SOUND}${text}\n`)).toEqual([rule]);
});

test("an edit of a packaged file shows the setting that it leaves", async () => {
  const text = "#!/bin/sh\nsed -i 's/#bootstrap_expect=3/bootstrap_expect=1/' /etc/consul.d/consul.hcl\n";
  expect(await broken(text)).toEqual(["bootstrap-expect"]);
});

test("a search node in Docker is judged by its variables and its bound file together", async () => {
  const file = "echo 'cluster.initial_cluster_manager_nodes: [a, b, c]' > /opt/opensearch.yml";
  const run = (option: string) =>
    `#!/bin/sh\n${file}\ndocker run -d --name opensearch -v /opt/opensearch.yml:/usr/share/opensearch/config/opensearch.yml ${option} opensearchproject/opensearch:2.19.1\n`;
  expect(await broken(run("-e discovery.seed_hosts=a,b,c -e network.host=_site_"))).toEqual([]);
  expect(await broken(run("--env=discovery.type=single-node"))).toEqual(["lone-server", "search-discovery"]);
});

test.each([
  ["#!/bin/sh\necho 'daemon consul agent -server' > /etc/init.d/mesh\n", "how that is started"],
  ["#cloud-config\nruncmd:\n  - echo a: b > /etc/consul.d/a.hcl\n", "reads it as a map"],
])("%j is reported as not checked", async (text, words) => {
  expect(messagesOf(await findings(text), "not-checked")).toContain(words);
});
