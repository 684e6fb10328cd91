"""What the parts of the emulated cloud share."""

import functools
import os
import subprocess
import threading
from pathlib import Path

import boto3
from moto.autoscaling.models import autoscaling_backends
from moto.core import DEFAULT_ACCOUNT_ID
from moto.ec2.models import ec2_backends
from moto.elbv2.models import elbv2_backends
from moto.ssm.models import ssm_backends

REGION = "us-east-1"
GATEWAY = "10.77.0.1"
METADATA = "10.77.0.2"
WORK = Path(os.environ["CLOUD_DIR"])

# moto is not safe for threads.
lock = threading.RLock()
autoscaling = autoscaling_backends[DEFAULT_ACCOUNT_ID][REGION]
ec2 = ec2_backends[DEFAULT_ACCOUNT_ID][REGION]
elb = elbv2_backends[DEFAULT_ACCOUNT_ID][REGION]
ssm = ssm_backends[DEFAULT_ACCOUNT_ID][REGION]


@functools.cache
def client(service, key="truthful"):
    """By default, a client whose calls meet no faults."""
    with lock:
        return boto3.client(service, aws_access_key_id=key, aws_secret_access_key="unused")


def extend(owner, name):
    """Puts the decorated function in place of a method, which it gets as its first argument."""

    def replace(function):
        original = getattr(owner, name)
        setattr(owner, name, lambda *arguments, **named: function(original, *arguments, **named))

    return replace


def signer(command, data=b""):
    script = Path(__file__).with_name("signer.cjs")
    return subprocess.run(["node", script, command, WORK / "release.key"], input=data, stdout=subprocess.PIPE, check=True).stdout


@functools.cache
def release_key():
    """What the release site signs with, in place of HashiCorp's key."""
    return signer("key")


def run(*command, stdin=None):
    subprocess.run([str(word) for word in command], input=stdin, text=True, check=True)
