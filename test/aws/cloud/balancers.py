"""Network load balancers that carry traffic: health checks, round robin over TCP, and draining."""

import asyncio
import http.client
import itertools
import ssl
import threading
import time
from pathlib import Path

from moto.elbv2.models import ELBv2Backend, FakeHealthStatus, FakeTargetGroup
from world import WORK, ec2, elb, extend, lock, run

DRAINING = 2.0
# How long a target that fails its checks still counts as new.
INITIAL = 20.0
# How long a new target must pass them before it is used.
WARM_UP = 3.0

loop = asyncio.new_event_loop()
addresses = {}
numbers = itertools.count(10)
unverified = ssl.create_default_context()
unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE


def addresses_by_security_group():
    return {
        group: [addresses[arn]]
        for arn, balancer in elb.load_balancers.items()
        if arn in addresses
        for group in balancer.security_groups
    }


def state_of(target):
    if "leaves" in target:
        return "draining"
    if "healthy" in target:
        return "healthy" if target["healthy"] else "unhealthy"
    return "initial"


async def pipe(reader, writer):
    try:
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    except OSError:
        pass
    writer.close()


def listen(balancer_arn, port, group):
    first = balancer_arn not in addresses
    address = addresses.setdefault(balancer_arn, f"10.77.0.{next(numbers)}")
    if first:
        run("ip", "address", "add", f"{address}/16", "dev", "vpc")
        # Instances that run already have a copy of this file.
        for path in [Path("/etc/hosts"), *WORK.glob("instances/*/etc/hosts")]:
            with path.open("a") as hosts:
                hosts.write(f"{address} {elb.load_balancers[balancer_arn].dns_name}\n")
        threading.Thread(target=watch, args=(group, address), daemon=True).start()
    turns = itertools.count()

    async def forward(reader, writer):
        targets = [target for target in list(group.targets.values()) if "healthy" in target and "leaves" not in target]
        # With no healthy target, a load balancer uses them all.
        choices = [target for target in targets if target.get("healthy")] or targets
        try:
            target = choices[next(turns) % len(choices)]
            back = await asyncio.wait_for(asyncio.open_connection(target["ip"], int(group.port), local_addr=(address, 0)), 3)
        except (OSError, ZeroDivisionError):
            return writer.close()
        target["connections"].add(writer)
        await asyncio.gather(pipe(reader, back[1]), pipe(back[0], writer))
        target["connections"].discard(writer)

    asyncio.run_coroutine_threadsafe(asyncio.start_server(forward, address, port), loop).result()


def passes(group, ip, source):
    options = {"timeout": 4, "source_address": (source, 0)}
    if group.health_check_protocol == "HTTPS":
        connection = http.client.HTTPSConnection(ip, group.port, context=unverified, **options)
    else:
        connection = http.client.HTTPConnection(ip, group.port, **options)
    try:
        if group.health_check_protocol == "TCP":
            connection.connect()
            return True
        connection.request("GET", group.health_check_path)
        return connection.getresponse().status < 300
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def check(group, target, source):
    """Checks one target for as long as it is registered, and then ends its connections."""
    since = failed = time.time()
    while group.targets.get(target["Id"]) is target and time.time() < target.get("leaves", float("inf")):
        healthy = passes(group, target["ip"], source)
        failed = failed if healthy else time.time()
        if "healthy" in target or (time.time() - failed > WARM_UP if healthy else time.time() - since > INITIAL):
            target["healthy"] = healthy
        time.sleep(1.5)
    for writer in list(target["connections"]):
        loop.call_soon_threadsafe(writer.close)
    with lock:
        if group.targets.get(target["Id"]) is target:
            del group.targets[target["Id"]]


def watch(group, source):
    while group.arn in elb.target_groups:
        with lock:
            for target in group.targets.values():
                if "ip" not in target:
                    target.update(connections=set(), ip=ec2.get_instance(target["Id"]).private_ip)
                    threading.Thread(target=check, args=(group, target, source), daemon=True).start()
        time.sleep(0.5)


def deregister(group, targets):
    for target in targets:
        group.targets.get(target["Id"], {}).setdefault("leaves", time.time() + DRAINING)


def patch():
    FakeTargetGroup.deregister = deregister
    FakeTargetGroup.deregister_terminated_instances = lambda group, ids: deregister(group, [{"Id": id} for id in ids])
    FakeTargetGroup.health_for = lambda group, target, _: FakeHealthStatus(
        target["Id"], group.port, group.health_check_port, state_of(target)
    )

    @extend(ELBv2Backend, "create_listener")
    def _(original, backend, **fields):
        (action,) = fields["actions"]
        listen(fields["load_balancer_arn"], int(fields["port"]), backend.target_groups[action["TargetGroupArn"]])
        return original(backend, **fields)

    threading.Thread(target=loop.run_forever, daemon=True).start()
