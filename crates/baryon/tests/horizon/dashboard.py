"""Horizon's settings for the test: its own defaults, and what lets it run without a web server or a cache."""

import os

from openstack_dashboard.settings import *  # noqa: F403

OPENSTACK_KEYSTONE_URL = os.environ["OS_AUTH_URL"]
ALLOWED_HOSTS = ["testserver"]
CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
# No style sheet is ever fetched.
COMPRESS_ENABLED, COMPRESS_OFFLINE, COMPRESS_PRECOMPILERS = False, False, ()
LOGGING = {"version": 1, "root": {"level": "ERROR"}}
