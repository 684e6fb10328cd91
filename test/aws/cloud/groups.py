"""Makes moto's Auto Scaling behave as AWS documents it, where the platform depends on that."""

import time

from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.models import AutoScalingBackend, FakeAutoScalingGroup, InstanceState
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import ActionResult
from moto.ec2.utils import convert_tag_spec
from world import REGION, ec2, elb

# How long a new instance is missing from listings, and how long one that the group terminates still runs.
LISTING_LAG = 1.0
SHUTDOWN = 4.0


def target_groups(group):
    return [elb.target_groups[arn] for arn in group.target_group_arns]


def launch(group, zone=None):
    """One instance from the group's template version, by default in the emptiest zone."""
    subnets = {s.availability_zone: s for s in map(ec2.get_subnet, group.vpc_zone_identifier.split(","))}
    occupied = [ec2.get_subnet(state.instance.subnet_id).availability_zone for state in group.instance_states]
    zone = zone or min(subnets, key=occupied.count)
    data = group.ec2_launch_template.get_version(group.launch_template_version).data
    tags = convert_tag_spec(data["TagSpecifications"])
    tags["instance"]["aws:autoscaling:groupName"] = group.name
    (instance,) = ec2.run_instances(
        data["ImageId"],
        1,
        None,
        [],
        security_group_ids=data["NetworkInterfaces"][0]["Groups"],
        instance_type=data["InstanceType"],
        is_instance_type_default=False,
        region_name=REGION,
        placement=zone,
        subnet_id=subnets[zone].id,
        block_device_mappings=data["BlockDeviceMappings"],
        tags=tags,
    ).instances
    instance.root_device_name = data["BlockDeviceMappings"][0]["DeviceName"]
    instance.script, instance.born, instance.runs_until = data["UserData"], time.time(), 0
    group.instance_states.append(
        InstanceState(instance, autoscaling_group=group, protected_from_scale_in=group.new_instances_protected_from_scale_in)
    )
    for targets in target_groups(group):
        targets.register([{"Id": instance.id}])
    return instance


def launch_instances(response):
    group = response.autoscaling_backend.autoscaling_groups[response._get_param("AutoScalingGroupName")]
    (zone,) = response._get_param("AvailabilityZones")
    ids = [launch(group, zone).id for _ in range(int(response._get_param("RequestedCapacity")))]
    group.desired_capacity = max(group.desired_capacity, len(group.instance_states))
    return ActionResult({"Instances": [{"AvailabilityZone": zone, "InstanceIds": ids}]})


def terminate_instance(backend, instance_id, decrement, original=AutoScalingBackend.terminate_instance):
    for group in backend.autoscaling_groups.values():
        for state in group.instance_states:
            if state.instance_id == instance_id:
                state.instance.runs_until = time.time() + SHUTDOWN
                return original(backend, instance_id, decrement)
    raise ValidationError(f"Instance Id not found - No managed instance found for instance ID: {instance_id}")


def delete_group(backend, name):
    for state in backend.autoscaling_groups.pop(name).instance_states:
        ec2.terminate_instances([state.instance_id])


def patch():
    AutoScalingResponse.launch_instances = launch_instances
    AutoScalingBackend.terminate_instance = terminate_instance
    AutoScalingBackend.delete_auto_scaling_group = delete_group
    AutoScalingBackend.update_attached_target_groups = lambda *_: None
    FakeAutoScalingGroup.replace_autoscaling_group_instances = lambda group, count, _: [launch(group) for _ in range(count)]
    FakeAutoScalingGroup.instances = property(
        lambda group: [s for s in group.instance_states if time.time() - s.instance.born > LISTING_LAG]
    )
