"""
The AWS API as tests and instances see it: moto, behind the rough edges that AWS documents. Listings lag and
come in small pages, a parameter's old value lingers, and a caller whose key ends in `-throttled` is throttled.
"""

import base64
import collections
import contextlib
import io
import json
import re
import time
from urllib.parse import parse_qsl, urlencode

import commands
from groups import LISTING_LAG
from instances import hosts
from moto.core.utils import utcnow
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug import Response
from world import ec2, lock, ssm

THROTTLE_EVERY = 12
PARAMETER_LAG = 0.7

moto = DomainDispatcherApplication(create_backend_app)
# By access key, the number of calls to each `service:Action`.
calls = collections.defaultdict(collections.Counter)
# By access key: another `account`, or the error `code` and `status` for the calls that match `actions`.
faults = {}


def json_reply(value, status=200):
    return Response(json.dumps(value), status, content_type="application/x-amz-json-1.1")


def refusal(service, code, status):
    if service == "ssm":
        return json_reply({"__type": code, "message": "as the test asked"}, status)
    details = f"<Error><Code>{code}</Code><Message>as the test asked</Message></Error>"
    form = "<Response><Errors>{}</Errors></Response>" if service == "ec2" else "<ErrorResponse>{}</ErrorResponse>"
    return Response(form.format(details), status)


def throttled(service):
    codes = {"ssm": ("ThrottlingException", 400), "ec2": ("RequestLimitExceeded", 503)}
    return refusal(service, *codes.get(service, ("Throttling", 400)))


def lagging_instances(fields):
    young = {i.id for i in ec2.all_instances() if time.time() - getattr(i, "born", 0) < 1.5 * LISTING_LAG}
    return urlencode({"MaxResults": 2} | {key: "i-0" if value in young else value for key, value in fields.items()})


@contextlib.contextmanager
def shutting_down():
    """moto calls an instance terminated at once, while here it runs on for a time."""
    dying = [i for i in ec2.all_instances() if i.state == "terminated" and hasattr(i, "script") and i.id in hosts]
    for instance in dying:
        instance._state.name = "shutting-down"
    try:
        yield
    finally:
        for instance in dying:
            instance._state.name = "terminated"


def lagging_parameter(fields):
    history = ssm._parameters[fields["Name"]] if fields["Name"] in ssm._parameters else []
    if history and (utcnow() - history[-1].last_modified_date).total_seconds() < PARAMETER_LAG:
        fields["Name"] += f":{history[-2].version}" if len(history) > 1 else "-not-yet"
    return json.dumps(fields)


def console(fields):
    output = base64.b64encode(hosts[fields["InstanceId"]].image.get("console", "").encode()).decode()
    return Response(f"<GetConsoleOutputResponse><output>{output}</output></GetConsoleOutputResponse>")


def storage(request, key):
    """S3 names no action, so this gives the one that IAM would check."""
    if "/" in request.path.strip("/"):
        action = {"GET": "GetObject", "HEAD": "GetObject", "DELETE": "DeleteObject"}.get(request.method, "PutObject")
    else:
        action = {"GET": "ListBucket", "PUT": "CreateBucket", "DELETE": "DeleteBucket"}[request.method]
    calls[key][f"s3:{action}"] += 1
    with lock:
        return forward(request, request.get_data())


def forward(request, data):
    environ = {key: value for key, value in request.environ.items() if key != "werkzeug.request"}
    environ |= {"wsgi.input": io.BytesIO(data), "CONTENT_LENGTH": str(len(data)), "HTTP_HOST": "localhost"}
    return Response.from_app(moto, environ, buffered=True)


def handle(request):
    key, service = re.search(r"Credential=([^/]+)/\d+/[^/]+/([^/]+)/", request.headers["Authorization"]).groups()
    if service == "s3":
        return storage(request, key)
    body = request.get_data(as_text=True)
    fields = json.loads(body) if service == "ssm" else dict(parse_qsl(body))
    action = request.headers["X-Amz-Target"].split(".")[1] if service == "ssm" else fields["Action"]
    calls[key][f"{service}:{action}"] += 1
    fault = faults.get(key) or {}
    if "code" in fault and re.search(fault["actions"], f"{service}:{action}"):
        return refusal(service, fault["code"], fault["status"])
    if "account" in fault:
        request.environ["HTTP_X_MOTO_ACCOUNT_ID"] = fault["account"]
    if key.endswith("-throttled") and calls[key].total() % THROTTLE_EVERY == 0:
        return throttled(service)
    if action in commands.ACTIONS:
        try:
            return json_reply(commands.ACTIONS[action](fields))
        except commands.Rejected as error:
            return json_reply({"__type": str(error)}, 400)
    if action == "GetConsoleOutput":
        return console(fields)
    with lock:
        if action == "DescribeInstances" and key != "provider" and "instance-id" in fields.values():
            with shutting_down():
                return forward(request, lagging_instances(fields).encode())
        lag = {"DescribeInstances": lagging_instances, "GetParameter": lagging_parameter}.get(action)
        return forward(request, (lag(fields) if lag and key not in ["provider", "instance"] else body).encode())
