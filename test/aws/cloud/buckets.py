"""What the suite needs beyond moto, of buckets and their keys."""

import collections
import re

from moto.kms.models import KmsBackend
from werkzeug import Response
from world import extend

# What IAM calls a bucket's settings, where that is not "Bucket" and their name in a query.
BUCKET_SETTINGS = {"encryption": "EncryptionConfiguration", "lifecycle": "LifecycleConfiguration"}
TAGS_PATH = "/v20180820/tags/"

tags = collections.defaultdict(dict)


def action_of(request):
    """S3 names no action, so this gives the one that IAM would check."""
    verb = {"HEAD": "Get", "POST": "Put"}.get(request.method, request.method.title())
    if request.path.startswith(TAGS_PATH):
        return {"Get": "ListTagsForResource", "Put": "TagResource", "Delete": "UntagResource"}[verb]
    if "/" in request.path.strip("/"):
        return f"{verb}Object"
    setting = next((key for key, value in request.args.items() if not value and key != "prefix"), None)
    if setting:
        return verb + BUCKET_SETTINGS.get(setting, f"Bucket{setting[0].upper()}{setting[1:]}")
    return {"Get": "ListBucket", "Put": "CreateBucket", "Delete": "DeleteBucket"}[verb]


def tagging(request):
    """moto drops the tags that a bucket is created with. Answers the calls that are about tags alone."""
    bucket = re.split("[/:]", request.path)[-1]
    if action_of(request) in ["CreateBucket", "TagResource"]:
        tags[bucket] |= dict(re.findall("<Key>(.*?)</Key><Value>(.*?)</Value>", request.get_data(as_text=True)))
    if not request.path.startswith(TAGS_PATH):
        return None
    for key in request.args.getlist("tagKeys"):
        del tags[bucket][key]
    listed = "".join(f"<Tag><Key>{key}</Key><Value>{value}</Value></Tag>" for key, value in tags[bucket].items())
    return Response(f"<ListTagsForResourceResult><Tags>{listed}</Tags></ListTagsForResourceResult>")


def patch():
    @extend(KmsBackend, "schedule_key_deletion")
    def _(original, backend, key, days):
        return original(backend, backend.get_key_id(key), days)
