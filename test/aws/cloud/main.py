"""The emulated cloud. It runs in the network namespace that sandbox.sh makes, which has no route out."""

import functools
import hashlib
import json
import logging
import shutil
import subprocess
import threading
import time
import traceback
import zipfile
from pathlib import Path

import api
import balancers
import commands
import groups
import instances
import provider
from werkzeug import Request, Response
from werkzeug.serving import make_server
from werkzeug.utils import send_file
from world import GATEWAY, METADATA, REGION, WORK, release_key, signer
from world import ec2 as backend

METADATA_TOKEN = "session-token"


def metadata(request):
    """Version 2 only: nothing is answered without a session token."""
    if (request.method, request.path) == ("PUT", "/latest/api/token"):
        return Response(METADATA_TOKEN, 200 if "X-aws-ec2-metadata-token-ttl-seconds" in request.headers else 400)
    if request.headers.get("X-aws-ec2-metadata-token") != METADATA_TOKEN:
        return Response(status=401)
    (host,) = [host for host in list(instances.hosts.values()) if host.ip == request.remote_addr]
    return Response({"/latest/meta-data/instance-id": host.id, "/latest/meta-data/local-ipv4": host.ip}[request.path])


packing = threading.Lock()


@functools.cache
def archive(program, version):
    path = WORK / f"{program}-{version}.zip"
    exact = WORK / "programs" / f"{program}-{version}"
    with zipfile.ZipFile(path, "w") as packed:
        packed.write(exact if exact.exists() else WORK / "programs" / program, program)
    return path, hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def signature(text):
    return signer("sign", text.encode())


def release(request):
    """
    Serves a program's default release under any version's name, unless that very version is installed. Below
    /forged, the checksums are right, but are not those that were signed.
    """
    *mirror, program, version, name = request.path.split("/")
    with packing:
        path, checksum = archive(program, version)
    lines = [("0" * 64, "linux_arm64"), (checksum, "linux_amd64")]
    sums = "".join(f"{digest}  {program}_{version}_{system}.zip\n" for digest, system in lines)
    if name.endswith("_SHA256SUMS"):
        return Response(sums)
    if name.endswith("_SHA256SUMS.72D7468F.sig"):
        with packing:
            return Response(signature(sums.replace(checksum, "1" * 64) if "forged" in mirror else sums))
    return send_file(path, request.environ)


@functools.cache
def stand_in(version):
    """OpenSearch itself needs more open files than a sandbox may allow, so a stand-in takes its place."""
    tree = WORK / f"opensearch-{version}"
    script = Path(__file__).parents[2] / "search" / "stand-in" / "release.cjs"
    subprocess.run(["node", script, tree, "opensearch", version, shutil.which("node")], check=True)
    return Path(shutil.make_archive(tree, "gztar", WORK, tree.name)).read_bytes()


def search_release(request):
    *_, version, name = request.path.split("/")
    with packing:
        data = stand_in(version)
    if name.endswith(".sha512"):
        return Response(f"{hashlib.sha512(data).hexdigest()}  {name.removesuffix('.sha512')}\n")
    return Response(data)


def harness(request):
    arguments = json.loads(request.get_data() or "{}")
    answers = {
        "/harness/provider": lambda: provider.perform(**arguments),
        "/harness/calls": lambda: api.calls[arguments["key"]],
        "/harness/fault": lambda: api.faults.update({arguments["key"]: arguments.get("fault")}),
        "/harness/commands": lambda: list(commands.invocations.values()),
    }
    return Response(json.dumps(answers[request.path]()))


@Request.application
def application(request):
    try:
        if request.host == METADATA:
            return metadata(request)
        if request.host == "releases.hashicorp.com":
            return release(request)
        if request.host == "artifacts.opensearch.org":
            return search_release(request)
        return harness(request) if request.path.startswith("/harness/") else api.handle(request)
    except Exception:
        traceback.print_exc()
        return Response(traceback.format_exc(), 500)


def serve(address, port, tls=None):
    server = make_server(address, port, application, threaded=True, ssl_context=tls)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def create_network():
    ec2 = provider.ec2
    vpc = ec2.create_vpc(CidrBlock="10.77.0.0/16")["Vpc"]["VpcId"]
    subnets = [
        ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.77.{16 * number}.0/20", AvailabilityZone=REGION + zone)
        for number, zone in enumerate("abc", 1)
    ]
    images = {name: ec2.register_image(Name=name)["ImageId"] for name in instances.IMAGES}
    for id in images.values():
        backend.amis[id].architecture = "x86_64"
    ids = [subnet["Subnet"]["SubnetId"] for subnet in subnets]
    return {"vpcId": vpc, "subnetIds": ids, "images": images}


logging.getLogger("werkzeug").setLevel(logging.ERROR)
release_key()
groups.patch()
balancers.patch()
serve(GATEWAY, 5000)
serve(GATEWAY, 443, (WORK / "aws.crt", WORK / "aws.key"))
serve(METADATA, 80)
(WORK / "network.new").write_text(json.dumps(create_network()))
(WORK / "network.new").rename(WORK / "network.json")
while True:
    instances.reconcile()
    time.sleep(0.25)
