"""
Sends declared resources to moto, in place of the provider plugin. boto3 checks each call against AWS's own
API models, so a field that the API lacks, or a value of the wrong type, fails here.
"""

import uuid

import balancers
from world import client, elb, lock

ec2, autoscaling, elbv2, iam, s3, ssm = map(client, ["ec2", "autoscaling", "elbv2", "iam", "s3", "ssm"])


def api(value, **renamed):
    """Pulumi's arguments in the API's spelling. A field that is renamed to None is left out."""
    if isinstance(value, list):
        return [api(item, **renamed) for item in value]
    if isinstance(value, dict):
        names = {key: renamed.get(key, key[0].upper() + key[1:]) for key in value}
        return {name: tag_list(value[key]) if key == "tags" else api(value[key], **renamed) for key, name in names.items() if name}
    return {"true": True, "false": False}.get(value, value)


def tag_list(tags):
    return api(tags) if isinstance(tags, list) else [{"Key": key, "Value": value} for key, value in tags.items()]


def named(inputs):
    return {**inputs, "name": inputs["namePrefix"] + uuid.uuid4().hex[:12]}


def permissions(rules, own_id):
    return [
        {
            "IpProtocol": rule["protocol"],
            "FromPort": rule["fromPort"],
            "ToPort": rule["toPort"],
            "IpRanges": [{"CidrIp": block} for block in rule.get("cidrBlocks", [])],
            "PrefixListIds": [{"PrefixListId": id} for id in rule.get("prefixListIds", [])],
            "UserIdGroupPairs": [{"GroupId": id} for id in rule.get("securityGroups", []) + [own_id] * rule.get("self", 0)],
        }
        for rule in rules
    ]


def change_rules(verb, direction, group_id, rules):
    if rules:
        getattr(ec2, f"{verb}_security_group_{direction}")(GroupId=group_id, IpPermissions=permissions(rules, group_id))


class SecurityGroup:
    def create(self, inputs):
        id = ec2.create_security_group(GroupName=inputs["name"], Description=inputs["description"], VpcId=inputs["vpcId"])["GroupId"]
        ec2.revoke_security_group_egress(GroupId=id, IpPermissions=[{"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}])
        return {"id": id, **self.update(id, {}, inputs)}

    def update(self, id, old, inputs):
        for direction in ["ingress", "egress"]:
            change_rules("revoke", direction, id, old.get(direction))
            change_rules("authorize", direction, id, inputs.get(direction))
        return {}

    def delete(self, id, old):
        ec2.delete_security_group(GroupId=id)


class SecurityGroupRule:
    def change(self, verb, rule):
        peers = [rule.get("sourceSecurityGroupId", rule["securityGroupId"])]
        change_rules(verb, rule["type"], rule["securityGroupId"], [{**rule, "self": False, "securityGroups": peers}])

    def create(self, inputs):
        self.change("authorize", inputs)
        return {"id": uuid.uuid4().hex}

    def delete(self, id, old):
        self.change("revoke", old)


class LoadBalancer:
    def create(self, inputs):
        fields = api(named(inputs), namePrefix=None, internal=None, enableCrossZoneLoadBalancing=None, loadBalancerType="Type")
        (made,) = elbv2.create_load_balancer(**fields, Scheme="internal" if inputs["internal"] else "internet-facing")["LoadBalancers"]
        return {"id": made["LoadBalancerArn"], "arn": made["LoadBalancerArn"], "dnsName": made["DNSName"]}

    def delete(self, id, old):
        elbv2.delete_load_balancer(LoadBalancerArn=id)


class TargetGroup:
    def create(self, inputs):
        fields = api(named(inputs), namePrefix=None, deregistrationDelay=None, connectionTermination=None, healthCheck=None)
        check = inputs["healthCheck"]
        fields |= {"HealthCheckPath": check["path"]} if "path" in check else {}
        (made,) = elbv2.create_target_group(**fields, HealthCheckProtocol=check["protocol"])["TargetGroups"]
        return {"id": made["TargetGroupArn"], "arn": made["TargetGroupArn"]}

    def delete(self, id, old):
        elbv2.delete_target_group(TargetGroupArn=id)


class Listener:
    def create(self, inputs):
        (made,) = elbv2.create_listener(**api(inputs))["Listeners"]
        with lock:
            balancers.listen(inputs["loadBalancerArn"], inputs["port"], elb.target_groups[inputs["defaultActions"][0]["targetGroupArn"]])
        return {"id": made["ListenerArn"], "arn": made["ListenerArn"]}

    def delete(self, id, old):
        elbv2.delete_listener(ListenerArn=id)


class Role:
    def create(self, inputs):
        made = iam.create_role(**api(inputs, name="RoleName", assumeRolePolicy="AssumeRolePolicyDocument"))["Role"]
        return {"id": inputs["name"], "arn": made["Arn"]}

    def delete(self, id, old):
        iam.delete_role(RoleName=id)


class RolePolicy:
    def create(self, inputs):
        iam.put_role_policy(**api(inputs, name="PolicyName", role="RoleName", policy="PolicyDocument"))
        return {"id": f"{inputs['role']}:{inputs['name']}"}

    def delete(self, id, old):
        iam.delete_role_policy(RoleName=old["role"], PolicyName=old["name"])


class InstanceProfile:
    def create(self, inputs):
        iam.create_instance_profile(**api(inputs, name="InstanceProfileName", role=None))
        iam.add_role_to_instance_profile(InstanceProfileName=inputs["name"], RoleName=inputs["role"])
        return {"id": inputs["name"]}

    def delete(self, id, old):
        iam.remove_role_from_instance_profile(InstanceProfileName=id, RoleName=old["role"])
        iam.delete_instance_profile(InstanceProfileName=id)


class Parameter:
    def create(self, inputs):
        version = ssm.put_parameter(**api(inputs))["Version"]
        return {"id": inputs["name"], "version": version, "arn": ssm.get_parameter(Name=inputs["name"])["Parameter"]["ARN"]}

    def update(self, id, old, inputs):
        return {"version": ssm.put_parameter(**api(inputs, tags=None), Overwrite=True)["Version"]}

    def delete(self, id, old):
        ssm.delete_parameter(Name=id)


class Bucket:
    def create(self, inputs):
        s3.create_bucket(Bucket=inputs["bucket"])
        return {"id": inputs["bucket"], "arn": f"arn:aws:s3:::{inputs['bucket']}"}


class BucketPublicAccessBlock:
    def create(self, inputs):
        s3.put_public_access_block(Bucket=inputs["bucket"], PublicAccessBlockConfiguration=api(inputs, bucket=None))
        return {"id": inputs["bucket"]}


class BucketServerSideEncryptionConfiguration:
    def create(self, inputs):
        rules = api(inputs, bucket=None, sseAlgorithm="SSEAlgorithm", kmsMasterKeyId="KMSMasterKeyID")
        s3.put_bucket_encryption(Bucket=inputs["bucket"], ServerSideEncryptionConfiguration=rules)
        return {"id": inputs["bucket"]}


class LaunchTemplate:
    def data(self, inputs):
        data = api({key: value for key, value in inputs.items() if key not in ["name", "tags"]}, securityGroups="Groups")
        return {"LaunchTemplateData": data}

    def create(self, inputs):
        made = ec2.create_launch_template(LaunchTemplateName=inputs["name"], **self.data(inputs))["LaunchTemplate"]
        return {"id": made["LaunchTemplateId"], "latestVersion": 1}

    def update(self, id, old, inputs):
        made = ec2.create_launch_template_version(LaunchTemplateId=id, **self.data(inputs))["LaunchTemplateVersion"]
        return {"latestVersion": made["VersionNumber"]}

    def delete(self, id, old):
        ec2.delete_launch_template(LaunchTemplateId=id)


class Group:
    def fields(self, inputs, *without):
        left_out = ["vpcZoneIdentifiers", "suspendedProcesses", "waitForCapacityTimeout", "forceDelete", *without]
        renamed = {
            "name": "AutoScalingGroupName",
            "id": "LaunchTemplateId",
            "protectFromScaleIn": "NewInstancesProtectedFromScaleIn",
            "targetGroupArns": "TargetGroupARNs",
        }
        return {**api(inputs, **renamed | dict.fromkeys(left_out)), "VPCZoneIdentifier": ",".join(inputs["vpcZoneIdentifiers"])}

    def create(self, inputs):
        name = inputs["name"]
        autoscaling.create_auto_scaling_group(**self.fields(inputs))
        autoscaling.suspend_processes(AutoScalingGroupName=name, ScalingProcesses=inputs["suspendedProcesses"])
        (made,) = autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])["AutoScalingGroups"]
        return {"id": name, "arn": made["AutoScalingGroupARN"]}

    def update(self, id, old, inputs):
        autoscaling.update_auto_scaling_group(**self.fields(inputs, "tags", "targetGroupArns"))
        return {}

    def delete(self, id, old):
        autoscaling.delete_auto_scaling_group(AutoScalingGroupName=id, ForceDelete=old["forceDelete"])


def get_subnet(inputs):
    (subnet,) = ec2.describe_subnets(SubnetIds=[inputs["id"]])["Subnets"]
    return {"id": inputs["id"], "vpcId": subnet["VpcId"], "availabilityZone": subnet["AvailabilityZone"]}


def get_instance_type(inputs):
    (found,) = ec2.describe_instance_types(InstanceTypes=[inputs["instanceType"]])["InstanceTypes"]
    return {**inputs, "supportedArchitectures": found["ProcessorInfo"]["SupportedArchitectures"]}


def get_ami(inputs):
    (image,) = ec2.describe_images(Filters=api(inputs["filters"]))["Images"]
    return {"architecture": image["Architecture"], "rootDeviceName": image["RootDeviceName"]}


LOOKUPS = {"getSubnet": get_subnet, "getInstanceType": get_instance_type, "getAmi": get_ami}
RESOURCES = {
    kind.__name__: kind()
    for kind in [SecurityGroup, SecurityGroupRule, LoadBalancer, TargetGroup, Listener]
    + [Role, RolePolicy, InstanceProfile, Parameter, LaunchTemplate, Group]
    + [Bucket, BucketPublicAccessBlock, BucketServerSideEncryptionConfiguration]
}


def perform(operation, type, **fields):
    if operation == "invoke":
        return LOOKUPS[type](**fields)
    return getattr(RESOURCES[type], operation)(**fields) or {}
