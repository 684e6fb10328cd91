"""Who a caller is, and what IAM and its quotas would say of it. No call is checked against a policy."""

import json
from fnmatch import fnmatch

from moto.core import DEFAULT_ACCOUNT_ID
from moto.core.responses import ActionResult
from moto.iam.models import iam_backends
from moto.iam.responses import IamResponse
from moto.servicequotas.responses import ServiceQuotasResponse
from moto.sts.models import STSBackend, sts_backends
from world import extend


def name_of(key):
    role = sts_backends[DEFAULT_ACCOUNT_ID]["aws"].get_assumed_role_from_access_key(key)
    return role.role_arn.split(":")[-1] if role else key


def admits(assumption):
    """A role whose name ends in `-guarded` wants an external ID."""
    return not assumption["RoleArn"].endswith("-guarded") or assumption.get("ExternalId") == "agreed"


def simulate(response):
    """Goes by the actions in a role's inline policies alone."""
    role = response.backend.get_role_by_arn(response._get_param("PolicySourceArn"))
    lists = [statement["Action"] for text in role.policies.values() for statement in json.loads(text)["Statement"]]
    patterns = [pattern for actions in lists for pattern in ([actions] if isinstance(actions, str) else actions)]
    verdicts = [
        {
            "EvalActionName": action,
            "EvalResourceName": "*",
            "EvalDecision": "allowed" if any(fnmatch(action, pattern) for pattern in patterns) else "implicitDeny",
        }
        for action in response._get_param("ActionNames")
    ]
    return ActionResult({"EvaluationResults": verdicts, "IsTruncated": False})


def patch():
    IamResponse.simulate_principal_policy = simulate
    ServiceQuotasResponse.get_aws_default_service_quota = ServiceQuotasResponse.get_service_quota

    @extend(STSBackend, "assume_role")
    def _(original, backend, **fields):
        """moto lets a caller assume a role that does not exist. Here it then does, and may do anything."""
        iam, name = iam_backends[DEFAULT_ACCOUNT_ID]["aws"], fields["role_arn"].split("/")[-1]
        if not any(role.name == name for role in iam.roles.values()):
            role = iam.create_role(name, "{}", "/", None, "", [], None)
            role.put_policy("all", json.dumps({"Statement": [{"Action": "*"}]}))
        return original(backend, **fields)
