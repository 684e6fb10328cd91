"""Boots each instance that a group launches: namespaces of its own, its address, its firewall, its user data."""

import base64
import datetime
import gzip
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import attachments
import balancers
import groups
from moto.ec2.models.instances import Instance
from world import METADATA, WORK, ec2, lock, release_key, run

IMAGE_FILES = Path(__file__).parent.parent / "image"
# Images by name. Any other is the stock image.
IMAGES = {
    "baked": {"programs": ["consul", "nomad"]},
    "jqless": {"lacks": "jq"},
    "unbootable": {"console": "Kernel panic - not syncing: VFS: Unable to mount root fs"},
    # In zones a and b, it booted ten minutes ago with no way out, and its agent went to sleep.
    "sleepy": {"programs": ["consul", "nomad"], "asleep": "ab"},
    # It boots nothing, and answers each command at once.
    "hollow": {"hollow": True},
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
        self.zone = instance.placement.availability_zone
        self.firewall = self.volume = self.interface = None
        self.interrupted = self.rebooting = False
        for directory in ["etc", "overlay", "bin", "lib", "log", "root", "dev/disk/by-id"]:
            (self.disk / directory).mkdir(parents=True)
        run("cp", "--archive", *(f"/dev/{name}" for name in "null zero random urandom fd stdin stdout stderr".split()), self.disk / "dev")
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
        asleep = self.zone[-1] in self.image.get("asleep", "")
        if asleep:
            instance.launch_time -= datetime.timedelta(minutes=10)
        self.boot(asleep)

    def boot(self, asleep):
        isolate = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        first = ["sleep", "infinity"] if "console" in self.image else [IMAGE_FILES / "boot", self.disk]
        self.process = subprocess.Popen(
            ["nsenter", f"--net=/run/netns/{self.id}", *isolate, *first],
            env={**ENVIRONMENT, "IMAGE_LACKS": self.image.get("lacks", ""), "AGENT_ASLEEP": "yes" * asleep},
            cwd="/",
            stderr=(self.disk / "console").open("a"),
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

    def plug(self, volume, interface):
        """As on a Nitro instance whose image sets up nothing by itself."""
        if volume and not self.volume:
            name = f"nvme-Amazon_Elastic_Block_Store_{volume.replace('-', '')}"
            run("cp", "--archive", attachments.loop_device(volume)[0], self.disk / "dev/disk/by-id" / name)
            self.volume = volume
        if interface and not self.interface:
            link = f"n{self.id[1:15]}"
            # Each address answers only on its own interface, as it does in a VPC.
            run("nsenter", f"--net=/run/netns/{self.id}", "sh", "-c", "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore")
            run("ip", "-batch", "-", stdin=f"""link add {link} type veth peer name eth1 address {interface.mac_address} netns {self.id}
                link set {link} master vpc up""")
            self.interface = link

    def halt(self):
        """Returns once every process is gone, which is when the first of them is."""
        first = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
        if first:
            os.kill(int(first[0]), signal.SIGKILL)
        else:
            self.process.kill()
        self.process.wait()

    def reboot(self):
        self.halt()
        self.rebooting = False
        self.boot(asleep=False)

    def power_off(self):
        self.halt()
        links = "".join(f"link delete {link}\n" for link in [self.id[:15], self.interface] if link)
        run("ip", "-batch", "-", stdin=f"{links}netns delete {self.id}")
        for directory in ["bin", "lib"]:
            shutil.rmtree(self.disk / directory, ignore_errors=True)


def firewall(instance, members):
    """The instance's security groups as nftables rules. `members` has the addresses in each group."""

    def chain(hook, side, rules):
        # EC2 drops what leaves an interface with another one's address.
        lines = [f"oifname eth0 ip saddr != {instance.private_ip} drop"] if hook == "output" else []
        lines += ["ct state established accept", f"{hook[0]}ifname lo accept", f"ip {side} {METADATA} accept"]
        for rule in rules:
            peers = [rule.ip_range["CidrIp"]] if rule.ip_range else members.get(rule.source_group.get("GroupId"))
            if peers:
                ports = f"{rule.ip_protocol} dport {rule.from_port}-{rule.to_port}"
                ports = "" if rule.ip_protocol == "-1" else ports
                lines.append(f"ip {side} {{ {', '.join(peers)} }} {ports} accept")
        return f"chain {hook} {{ type filter hook {hook} priority 0; policy drop;\n" + "\n".join(lines) + "\n}\n"

    own = instance.security_groups
    incoming = chain("input", "saddr", [rule for group in own for rule in group.ingress_rules])
    outgoing = chain("output", "daddr", [rule for group in own for rule in group.egress_rules])
    return f"flush ruleset\ntable ip groups {{\n{incoming}{outgoing}}}\n"


def reconcile():
    with lock:
        groups.replace_stopped()
        live = [
            instance
            for instance in ec2.all_instances()
            if hasattr(instance, "script") and (instance.state == "running" or time.time() < instance.runs_until)
            if "hollow" not in image_of(instance)
        ]
        plugged = {instance.id: attachments.of(instance) for instance in live}
        members = balancers.addresses_by_security_group()
        for instance in live:
            for group in instance.security_groups:
                members.setdefault(group.id, []).append(instance.private_ip)
            _, interface = plugged[instance.id]
            for group in interface._group_set if interface else []:
                members.setdefault(group.id, []).append(interface.private_ip_address)
        firewalls = {instance.id: firewall(instance, members) for instance in live}
        ended = attachments.held.keys() - firewalls.keys()
    for gone in hosts.keys() - firewalls.keys():
        hosts.pop(gone).power_off()
    with lock:
        for gone in ended:
            attachments.release(gone)
    for instance in live:
        if instance.id not in hosts:
            hosts[instance.id] = Host(instance)
        host = hosts[instance.id]
        host.guard(firewalls[instance.id])
        host.plug(*plugged[instance.id])
        if host.rebooting:
            host.reboot()


def patch():
    Instance.reboot = lambda instance: setattr(hosts[instance.id], "rebooting", True)
