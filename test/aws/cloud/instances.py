"""Boots each instance that a group launches: namespaces of its own, its address, its firewall, its user data."""

import base64
import gzip
import re
import shutil
import subprocess
import time
from pathlib import Path

import balancers
from world import METADATA, WORK, ec2, lock, release_key, run

IMAGE_FILES = Path(__file__).parent.parent / "image"
# Images by name. Any other is the stock image.
IMAGES = {
    "baked": {"programs": ["consul", "nomad"]},
    "jqless": {"lacks": "jq"},
    "unbootable": {"console": "Kernel panic - not syncing: VFS: Unable to mount root fs"},
}
ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/sbin:/usr/bin",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://{METADATA}",
    # The servers' own SDKs must ask no metadata service, so they get static keys.
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "instance",
    "AWS_SECRET_ACCESS_KEY": "unused",
    "CHECKPOINT_DISABLE": "1",
    "SSL_CERT_FILE": str(WORK / "aws.crt"),
    "CURL_CA_BUNDLE": str(WORK / "aws.crt"),
}

hosts = {}


def image_of(instance):
    image = ec2.amis.get(instance.image_id)
    return IMAGES.get(image and image.name, {})


def user_data(instance):
    """Unpacked as cloud-init would, and made to trust the release site's key."""
    script = base64.b64decode(str(instance.script))
    script = gzip.decompress(script) if script.startswith(b"\x1f\x8b") else script
    return re.sub(rb"(?<=<<'END_OF_KEYS'\n)", release_key() + b"\n", script)


class Host:
    def __init__(self, instance):
        self.id, self.ip, self.image = instance.id, instance.private_ip, image_of(instance)
        self.disk = WORK / "instances" / self.id
        self.firewall = None
        for directory in ["etc", "overlay", "bin", "lib", "log", "root"]:
            (self.disk / directory).mkdir(parents=True)
        for tool in ["aws", "systemctl", "journalctl"]:
            shutil.copy(IMAGE_FILES / tool, self.disk / "bin")
        for program in self.image.get("programs", []):
            (self.disk / "bin" / program).symlink_to(WORK / "programs" / program)
        shutil.copy("/etc/hosts", self.disk / "etc")
        (self.disk / "user-data").write_bytes(user_data(instance))
        (self.disk / "user-data").chmod(0o700)
        link = self.id[:15]
        run("ip", "-batch", "-", stdin=f"""netns add {self.id}
            link add {link} type veth peer name eth0 netns {self.id}
            link set {link} master vpc up""")
        run("ip", "-netns", self.id, "-batch", "-", stdin=f"""address add {self.ip}/16 dev eth0
            link set eth0 up
            link set lo up""")
        isolate = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        first = ["sleep", "infinity"] if "console" in self.image else [IMAGE_FILES / "boot", self.disk]
        self.process = subprocess.Popen(
            ["nsenter", f"--net=/run/netns/{self.id}", *isolate, *first],
            env={**ENVIRONMENT, "IMAGE_LACKS": self.image.get("lacks", "")},
            cwd="/",
        )

    def has_agent(self):
        return (self.disk / "agent").exists()

    def execute(self, script, timeout):
        spaces = f"/proc/{self.process.pid}/ns"
        enter = ["nsenter", f"--net={spaces}/net", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        return subprocess.run([*enter, script], env=ENVIRONMENT, capture_output=True, text=True, timeout=timeout)

    def guard(self, rules):
        if rules != self.firewall:
            run("nsenter", f"--net=/run/netns/{self.id}", "nft", "-f", "-", stdin=rules)
            self.firewall = rules

    def power_off(self):
        self.process.kill()
        self.process.wait()
        run("ip", "-batch", "-", stdin=f"link delete {self.id[:15]}\nnetns delete {self.id}")
        for directory in ["bin", "lib"]:
            shutil.rmtree(self.disk / directory, ignore_errors=True)


def firewall(instance, members):
    """The instance's security groups as nftables rules. `members` has the addresses in each group."""

    def chain(hook, side, rules):
        lines = ["ct state established accept", "ip saddr . ip daddr { 127.0.0.1 . 127.0.0.1 } accept"]
        lines += [f"ip {side} {{ {METADATA}, {instance.private_ip} }} accept"]
        for rule in rules:
            peers = [rule.ip_range["CidrIp"]] if rule.ip_range else members.get(rule.source_group.get("GroupId"))
            if peers:
                ports = f"{rule.ip_protocol} dport {rule.from_port}-{rule.to_port}"
                ports = "" if rule.ip_protocol == "-1" else ports
                lines.append(f"ip {side} {{ {', '.join(peers)} }} {ports} accept")
        return f"chain {hook} {{ type filter hook {hook} priority 0; policy drop;\n" + "\n".join(lines) + "\n}\n"

    groups = instance.security_groups
    incoming = chain("input", "saddr", [rule for group in groups for rule in group.ingress_rules])
    outgoing = chain("output", "daddr", [rule for group in groups for rule in group.egress_rules])
    return f"flush ruleset\ntable ip groups {{\n{incoming}{outgoing}}}\n"


def reconcile():
    with lock:
        live = [
            instance
            for instance in ec2.all_instances()
            if hasattr(instance, "script") and (instance.state == "running" or time.time() < instance.runs_until)
        ]
        members = balancers.addresses_by_security_group()
        for instance in live:
            for group in instance.security_groups:
                members.setdefault(group.id, []).append(instance.private_ip)
        firewalls = {instance.id: firewall(instance, members) for instance in live}
    for gone in hosts.keys() - firewalls.keys():
        hosts.pop(gone).power_off()
    for instance in live:
        if instance.id not in hosts:
            hosts[instance.id] = Host(instance)
        hosts[instance.id].guard(firewalls[instance.id])
