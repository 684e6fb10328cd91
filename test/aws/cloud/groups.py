"""Makes moto's Auto Scaling behave as AWS documents it, where the platform or the provider depends on that."""

import datetime
import time

from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.models import AutoScalingBackend, FakeAutoScalingGroup, InstanceState
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import ActionResult
from moto.ec2.models.instances import StateReason
from moto.ec2.models.launch_templates import LaunchTemplateBackend
from moto.ec2.utils import convert_tag_spec
from world import REGION, autoscaling, ec2, elb, extend

# How long a new instance is missing from listings, and how long one that the group terminates still runs.
LISTING_LAG = 1.0
SHUTDOWN = 4.0

# That of the present caller: the zones that are `full`, or a reason for which its launches are `stillborn`.
fault = {}
activities = []


def target_groups(group):
    return [elb.target_groups[arn] for arn in group.target_group_arns]


def subnets_of(group):
    return {subnet.availability_zone: subnet for subnet in map(ec2.get_subnet, group.vpc_zone_identifier.split(","))}


def launch(group, zone=None):
    """One instance from the group's template version, by default in the last of the emptiest zones."""
    subnets = subnets_of(group)
    occupied = [ec2.get_subnet(state.instance.subnet_id).availability_zone for state in group.instance_states]
    zone = zone or min(sorted(subnets, reverse=True), key=occupied.count)
    data = group.ec2_launch_template.get_version(group.launch_template_version).data
    types = [each["InstanceType"] for each in (group.mixed_instances_policy or {}).get("LaunchTemplate", {}).get("Overrides", [])]
    tags = convert_tag_spec(data["TagSpecifications"])
    tags["instance"]["aws:autoscaling:groupName"] = group.name
    (instance,) = ec2.run_instances(
        data["ImageId"],
        1,
        None,
        [],
        security_group_ids=data["NetworkInterfaces"][0]["Groups"],
        instance_type=types[len(occupied) % len(types)] if types else data["InstanceType"],
        is_instance_type_default=False,
        region_name=REGION,
        placement=zone,
        subnet_id=subnets[zone].id,
        block_device_mappings=data["BlockDeviceMappings"],
        disable_api_stop=data.get("DisableApiStop", False),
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


def die_at_launch(group, instance, reason):
    group.instance_states = [state for state in group.instance_states if state.instance is not instance]
    ec2.terminate_instances([instance.id])
    instance.state_reason = StateReason("Client.InternalError: Client error on launch", "Client.InternalError")
    description = f"Launching a new EC2 instance: {instance.id}"
    activities.append({"Description": description, "StatusMessage": reason, "StartTime": datetime.datetime.now()})
    for targets in target_groups(group):
        targets.targets.pop(instance.id)


def launch_instances(response):
    group = response.autoscaling_backend.autoscaling_groups[response._get_param("AutoScalingGroupName")]
    (zone,) = response._get_param("AvailabilityZones")
    if zone not in subnets_of(group):
        raise ValidationError(f"{zone} is not a zone of the group")
    if zone in fault.get("full", []):
        error = {"ErrorCode": "InsufficientInstanceCapacity", "ErrorMessage": f"We do not have capacity in {zone}"}
        return ActionResult({"Errors": [error]})
    launched = [launch(group, zone) for _ in range(int(response._get_param("RequestedCapacity")))]
    group.desired_capacity = max(group.desired_capacity, len(group.instance_states))
    for instance in launched if "stillborn" in fault else []:
        die_at_launch(group, instance, fault["stillborn"])
    return ActionResult({"Instances": [{"AvailabilityZone": zone, "InstanceIds": [instance.id for instance in launched]}]})


def delete_group(backend, name):
    for state in backend.autoscaling_groups.pop(name).instance_states:
        ec2.terminate_instances([state.instance_id])


def replace_stopped():
    for group in autoscaling.autoscaling_groups.values():
        for state in [state for state in group.instance_states if state.instance.state == "stopped"]:
            autoscaling.terminate_instance(state.instance_id, False)
            state.instance.runs_until = 0


def patch():
    AutoScalingResponse.launch_instances = launch_instances
    AutoScalingResponse.describe_scaling_activities = lambda _: ActionResult({"Activities": activities})
    AutoScalingBackend.delete_auto_scaling_group = delete_group
    AutoScalingBackend.update_attached_target_groups = lambda *_: None
    FakeAutoScalingGroup.replace_autoscaling_group_instances = lambda group, count, _: [launch(group) for _ in range(count)]
    FakeAutoScalingGroup.instances = property(
        lambda group: [s for s in group.instance_states if time.time() - s.instance.born > LISTING_LAG]
    )
    plain = FakeAutoScalingGroup.launch_template.fget
    FakeAutoScalingGroup.launch_template = property(lambda group: None if group.mixed_instances_policy else plain(group))

    @extend(AutoScalingBackend, "terminate_instance")
    def _(original, backend, instance_id, decrement):
        for group in backend.autoscaling_groups.values():
            for state in group.instance_states:
                if state.instance_id == instance_id:
                    state.instance.runs_until = time.time() + SHUTDOWN
                    return original(backend, instance_id, decrement)
        raise ValidationError(f"Instance Id not found - No managed instance found for instance ID: {instance_id}")

    @extend(FakeAutoScalingGroup, "update")
    def _(original, group, **fields):
        """What an update leaves out stays."""
        earlier = {} if fields["launch_template"] else group.mixed_instances_policy or {}
        original(group, **fields | {"mixed_instances_policy": earlier | (fields["mixed_instances_policy"] or {}) or None})

    @extend(AutoScalingResponse, "create_auto_scaling_group")
    def _(original, response):
        result = original(response)
        group = response.autoscaling_backend.autoscaling_groups[response._get_param("AutoScalingGroupName")]
        group.instance_maintenance_policy = response._get_param("InstanceMaintenancePolicy")
        return result

    @extend(LaunchTemplateBackend, "create_launch_template")
    def _(original, backend, name, description, data, tags):
        """moto copies the template's own tags into its data."""
        data["TagSpecifications"] = [each for each in data.get("TagSpecifications", []) if each["ResourceType"] != "launch-template"]
        return original(backend, name, description, data, tags)
