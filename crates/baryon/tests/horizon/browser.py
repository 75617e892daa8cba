"""A user of Horizon, without JavaScript. It fails at any error that Horizon gets from Baryon or shows."""

import collections
import html.parser
import os
import re
from unittest import mock
from urllib.parse import urljoin, urlsplit

import requests
from django.contrib.messages import constants
from django.test import Client
from horizon import messages

ID = re.compile(r"[0-9a-f-]{32,36}")
BY_SCRIPT = {"X-Requested-With": "XMLHttpRequest"}
calls, problems = collections.Counter(), []


def watch(baryon):
    """Horizon hides many failures behind an empty table, so its calls and its messages are both overheard."""
    send, add_message = requests.Session.send, messages.add_message

    def overheard(session, request, **options):
        answer = send(session, request, **options)
        if request.url.startswith(baryon):
            calls[request.method, ID.sub("ID", urlsplit(request.url).path)] += 1
            if answer.status_code >= 400:
                problems.append(f"{request.method} {request.url}: {answer.status_code} {answer.text}")
        return answer

    def shown(request, level, message, *more, **options):
        if level >= constants.WARNING:
            problems.append(f"Horizon says: {message}")
        add_message(request, level, message, *more, **options)

    mock.patch.object(requests.Session, "send", overheard).start()
    mock.patch.object(messages, "add_message", shown).start()


class Page(html.parser.HTMLParser):
    """A page's links, each with whether it opens a dialog, and what its form would send as it stands."""

    def __init__(self, text):
        super().__init__()
        self.links, self.fields, self.select = [], {}, None
        self.feed(text)

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        name, value = attributes.get("name"), attributes.get("value") or ""
        match tag:
            case "a" if attributes.get("href"):
                self.links.append((attributes["href"], "ajax-modal" in (attributes.get("class") or "")))
            case "input" if attributes.get("type") in ("checkbox", "radio"):
                if "checked" in attributes:
                    self.fields[name] = value or "on"
            case "input" if name:
                self.fields[name] = value
            case "select":
                self.select = name
            case "option" if self.select:
                is_first = self.select not in self.fields
                if is_first or "selected" in attributes:
                    self.fields[self.select] = value


class Browser:
    def __init__(self, user):
        self.client, self.pages = Client(), 0
        self.submit("/auth/login/", username=user, password=os.environ["OS_PASSWORD"])
        self.client.get(f"/auth/switch_services_region/{os.environ['OS_REGION_NAME']}/")
        assert self.client.session["services_region"] == os.environ["OS_REGION_NAME"]

    def checked(self, url, answer, *statuses):
        self.pages += 1
        if answer.status_code not in statuses:
            reasons = re.findall(
                r"(?:help-block alert alert-danger|errorlist)[^>]*>(?:\s|<li>)*(\w[^<]+)", answer.text
            )
            problems.append(f"{url} is answered with {answer.status_code}: {reasons or answer.text[:200]}")
        if problems:
            raise SystemExit("\n".join([f"At {url}:", *problems]))
        return answer

    def get(self, url, by_script=False):
        return self.checked(url, self.client.get(url, headers=BY_SCRIPT if by_script else {}), 200).text

    def submit(self, url, **fields):
        """Horizon leads on from a form only once it has done what the form asks."""
        self.checked(url, self.client.post(url, Page(self.get(url)).fields | fields), 302)

    def press(self, url, table, action, row):
        self.checked(url, self.client.post(url, {"action": f"{table}__{action}__{row}"}), 302)

    def rest(self, path, method="GET", body=None):
        """A call that Horizon's JavaScript makes."""
        url, send = f"/api/{path}", getattr(self.client, method.lower())
        options = {} if body is None else {"data": body, "content_type": "application/json"}
        answer = self.checked(url, send(url, headers=BY_SCRIPT, **options), 200, 201, 204)
        return answer.json() if answer.content else None

    def crawl(self, panels):
        """Opens each kind of page, tab and dialog that the panels lead to, and returns their addresses."""
        waiting, seen = [(panel, False) for panel in panels], set()
        while waiting:
            url, is_dialog = waiting.pop()
            kind = re.sub(r"=[^&]*ID[^&]*", "=ID", ID.sub("ID", url))
            if kind not in seen:
                seen.add(kind)
                for link, opens_dialog in Page(self.get(url, is_dialog)).links:
                    target = urljoin(url, link).partition("#")[0]
                    waiting += [(target, opens_dialog)] * target.startswith(tuple(panels))
        return seen
