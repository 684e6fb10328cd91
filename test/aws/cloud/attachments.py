"""Data volumes and their network interfaces. Only one instance can have each, and it keeps them until it is off."""

import functools
import secrets
import subprocess

from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models import elastic_network_interfaces
from moto.ec2.models.elastic_block_store import EBSBackend
from moto.ec2.models.instances import Instance
from moto.ec2.responses.elastic_network_interfaces import ElasticNetworkInterfaces
from world import WORK, ec2, extend, run

DEVICE = "/dev/sdq"
# The least that XFS takes. The file has holes, so it costs what is written.
SIZE = 320 * 2**20

# By instance ID, for those that are shutting down: the volume's entry among its disks, and the interface.
held = {}


@functools.cache
def loop_device(volume_id):
    """Its path, and an open file. The device goes with the last of those, so none outlives the cloud."""
    backing = WORK / f"{volume_id}.img"
    with backing.open("wb") as file:
        file.truncate(SIZE)
    path = subprocess.run(["losetup", "--find", "--show", backing], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    opened = open(path, "rb")
    run("losetup", "--detach", path)
    return path, opened


def of(instance):
    """The ID of its data volume, and its second interface."""
    disk, interface = held.get(instance.id) or (instance.block_device_mapping.get(DEVICE), instance.nics.get(1))
    return disk and disk.volume_id, interface


def release(instance_id):
    disk, interface = held.pop(instance_id)
    if disk:
        ec2.get_volume(disk.volume_id).attachment = None
        if disk.delete_on_termination:
            ec2.delete_volume(disk.volume_id)
    if interface:
        interface.instance.detach_eni(interface)
        if interface.delete_on_termination:
            ec2.delete_network_interface(interface.id)


def patch():
    elastic_network_interfaces.random_mac_address = lambda: f"02:{secrets.token_bytes(5).hex(':')}"

    @extend(EBSBackend, "attach_volume")
    def _(original, backend, volume_id, instance_id, device, *more, **named):
        if device == DEVICE:
            volume, instance = backend.get_volume(volume_id), backend.get_instance(instance_id)
            if volume.attachment or DEVICE in instance.block_device_mapping or instance.state != "running":
                raise EC2ClientError("VolumeInUse", f"{volume_id} or {device} is in use")
            if volume.zone.name != instance.placement.availability_zone:
                raise EC2ClientError("InvalidVolume.ZoneMismatch", f"{volume_id} is in another zone")
        return original(backend, volume_id, instance_id, device, *more, **named)

    @extend(ElasticNetworkInterfaces, "attach_network_interface")
    def _(original, response):
        interface = ec2.get_network_interface(response._get_param("NetworkInterfaceId"))
        if interface.instance:
            raise EC2ClientError("InvalidNetworkInterface.InUse", f"{interface.id} is in use")
        result = original(response)
        interface.delete_on_termination = False
        return result

    @extend(ElasticNetworkInterfaces, "modify_network_interface_attribute")
    def _(original, response):
        interface = ec2.get_network_interface(response._get_param("NetworkInterfaceId"))
        interface.delete_on_termination = response._get_param("Attachment.DeleteOnTermination", False)
        return original(response)

    @extend(Instance, "terminate")
    def _(original, instance):
        if hasattr(instance, "script") and instance.state != "terminated":
            held[instance.id] = instance.block_device_mapping.pop(DEVICE, None), instance.nics.pop(1, None)
        return original(instance)

    @extend(type(ec2), "delete_security_group")
    def _(original, backend, *arguments, **named):
        id = named.get("group_id")
        if any(group.id == id for each in backend.enis.values() if each.get_tags() for group in each._group_set):
            raise EC2ClientError("DependencyViolation", f"resource {id} has a dependent object")
        return original(backend, *arguments, **named)
