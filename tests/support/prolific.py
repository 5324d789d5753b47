"""A stand-in for Prolific's API, on loopback. It keeps Prolific's documented rules, and fails on request.

Like the real one, it pays a batch of bonuses as often as it is told to.
"""

import json
import math
import re
import threading
from collections import Counter
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit

TOKEN = "stand-in-token-0123456789"
LARGEST_PAGE = 25
REQUIRED = "name description external_study_url prolific_id_option total_available_places reward completion_codes"
HOLD_A_PLACE = ("RESERVED", "ACTIVE", "AWAITING REVIEW", "APPROVED")
CATEGORIES = ("FAILED_CHECK", "FAILED_INSTRUCTIONS", "TOO_QUICKLY", "LOW_EFFORT", "NO_DATA", "NO_CODE", "OTHER")
SHAPES = {
    "text": lambda status, text: {"error": {"status": status, "error_code": 1, "title": "Error", "detail": text}},
    "list": lambda status, text: {"error": {"status": status, "error_code": 1, "title": "Error", "detail": [text]}},
    "fields": lambda status, text: {"error": {"status": status, "title": "Error", "detail": {"field": [text]}}},
    "message": lambda status, text: {"message": "Error", "detail": text},
    "bare": lambda status, text: text,
    "html": lambda status, text: b"<html>Bad gateway</html>",
}


class RefusalError(Exception):
    def __init__(self, text, status=400, shape="text"):
        self.status, self.body = status, SHAPES[shape](status, text)


class NoReplyError(Exception):
    pass


def with_fees(cents):
    """A third on top, and a fifth of that as VAT."""
    return round(cents * 1.4)


def require(condition, text, status=400):
    if not condition:
        raise RefusalError(text, status)


class Prolific:
    def __init__(self, currency="USD", balance=100_000):
        self.currency, self.balance, self.can_sign = currency, balance, False
        self.studies, self.submissions, self.batches = {}, {}, {}
        self.calls, self.paid, self.faults = [], Counter(), []  # `paid` is each participant's bonuses, in cents
        self.is_slow, self._later = False, []  # while it is slow, approvals and bonuses show only after `catch_up`
        self._ids, self._lock, stand_in = count(0xA00), threading.RLock(), self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                try:
                    status, reply = stand_in.serve(self.command, self.path, self.headers, json.loads(body or "null"))
                except RefusalError as refusal:
                    status, reply = refusal.status, refusal.body
                except NoReplyError:
                    return
                self.send_response(status)
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

            do_GET = do_POST = do_PATCH = answer  # noqa: N815

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *arguments: None  # a killed worker leaves broken connections
        self.settings = {
            "PROLIFIC_API_URL": f"http://127.0.0.1:{self._server.server_port}/api/v1/",
            "PROLIFIC_TOKEN": TOKEN,
        }
        self.variables = {f"SIGHTJURY_{name}": value for name, value in self.settings.items()}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    # What a test does to it

    def on(self, call, action, *, after=False, times=1):
        """Run `action` when a call such as "POST studies/" matches, before or after it has taken effect."""
        self.faults += [(call, after, action)] * times

    def fail(self, call, status=None, shape="text", text="It went wrong", **options):
        """Answer with an error or, with no status, hang up."""

        def action():
            raise RefusalError(text, status, shape) if status else NoReplyError

        self.on(call, action, **options)

    def count(self, call):
        return sum(bool(re.fullmatch(call, each)) for each in self.calls)

    def catch_up(self):
        while self._later:
            self._later.pop(0)()

    @property
    def study(self):
        [only] = [each for each in self.studies.values() if not each.get("parent")]
        return only

    def has_room(self):
        return (
            self.study["status"] == "ACTIVE" and len(self._holders(self.study)) < self.study["total_available_places"]
        )

    def start(self, participant, child=""):
        """Give a participant a place, and return the link that they are sent to."""
        assert self.has_room(), "Prolific would let nobody in"
        if child:
            self.studies[child] = {"id": child, "parent": self.study["id"]}
        key, study = self._new_id(), child or self.study["id"]
        self.submissions[key] = {"id": key, "participant_id": participant, "study": study, "bonus_payments": []}
        self.submissions[key] |= {"status": "ACTIVE", "study_code": None, "return_requested": None}
        ids = {"PROLIFIC_PID": participant, "STUDY_ID": study, "SESSION_ID": key}
        return re.sub(r"\{\{%(\w+)%\}\}", lambda name: ids[name[1]], self.study["external_study_url"])

    def of(self, participant):
        return [each for each in self.submissions.values() if each["participant_id"] == participant][-1]

    def finish(self, participant, code=None, status="AWAITING REVIEW"):
        self.of(participant).update(status=status, study_code=code)
        done = [each for each in self._holders(self.study) if each["status"] != "ACTIVE"]
        if self.study["status"] == "ACTIVE" and len(done) >= self.study["total_available_places"]:
            self.study["status"] = "AWAITING REVIEW"

    # The API

    def serve(self, method, address, headers, body):
        parts = urlsplit(address)
        call, query = f"{method} {parts.path.removeprefix('/api/v1/')}", dict(parse_qsl(parts.query))
        self.calls.append(call)
        require(headers.get("Authorization") == f"Token {TOKEN}", f"{headers.get('Authorization')} is not valid", 401)
        self._spring(call, after=False)
        for pattern, handler in self._routes().items():
            if found := re.fullmatch(pattern.replace("ID", r"([\w-]+)"), call):
                with self._lock:
                    reply = handler(*found.groups(), body if method != "GET" else query)
                self._spring(call, after=True)
                return reply if isinstance(reply, tuple) else (200, reply)
        raise RefusalError("Not found", 404)

    def _spring(self, call, *, after):
        if fault := next((each for each in self.faults if re.fullmatch(each[0], call) and each[1] == after), None):
            self.faults.remove(fault)
            fault[2]()

    def _routes(self):
        return {
            "GET users/me": lambda _: {"id": "me", "currency_code": self.currency},
            "GET workspaces/": lambda _: {"results": [{"id": "w1", "title": "Lab"}]},
            "GET projects/ID/": lambda key, _: {"id": key, "workspace": "w1"},
            "GET workspaces/w1/balance/": lambda _: {"currency_code": self.currency, "available_balance": self.balance},
            "POST study-cost-calculator/": lambda body: {"total_cost": self._cost(body)},
            "GET studies/": self._list_studies,
            "POST studies/": self._create,
            "GET studies/ID/": lambda key, _: self._study(key),
            "PATCH studies/ID/": self._change,
            "POST studies/ID/transition/": self._move_study,
            "GET studies/ID/cost/": self._spending,
            "GET studies/ID/submissions/counts/": lambda key, _: {"TOTAL": len(self._in(key, with_children=True))},
            "POST studies/ID/demographic-export/": self._demographics,
            "GET submissions/": self._list_submissions,
            "POST submissions/bulk-approve/": self._approve_many,
            "POST submissions/bonus-payments/": self._prepare_bonuses,
            "POST bulk-bonus-payments/ID/pay/": self._pay_bonuses,
            "GET submissions/ID/": self._submission,
            "POST submissions/ID/transition/": self._move_submission,
            "POST submissions/ID/request-return/": self._ask_to_return,
        }

    def _new_id(self):
        return f"{next(self._ids):024x}"

    def _soon(self, action):
        self._later.append(action) if self.is_slow else action()

    def _study(self, key):
        require(key in self.studies, "Not found", 404)
        return self.studies[key]

    def _in(self, study, with_children=False):
        keys = {study, *(key for key, each in self.studies.items() if with_children and each.get("parent") == study)}
        return [each for each in self.submissions.values() if each["study"] in keys]

    def _holders(self, study):
        return [each for each in self._in(study["id"], with_children=True) if each["status"] in HOLD_A_PLACE]

    def _cost(self, study):
        return with_fees(study["reward"] * study["total_available_places"])

    def _charge(self, cents):
        require(cents <= self.balance, "Insufficient funds")
        self.balance -= cents

    def _page(self, rows, query):
        size, page = min(int(query.get("page_size", 20)), LARGEST_PAGE), int(query.get("page", 1))
        require(page == 1 or (page - 1) * size < len(rows), "Invalid page", 404)
        return {"results": rows[(page - 1) * size : page * size]}

    def _list_studies(self, query):
        names = ("id", "name", "internal_name", "status")
        return self._page([{name: each.get(name) for name in names} for each in self.studies.values()], query)

    def _checked(self, study):
        require(all(study.get(name) for name in REQUIRED.split()), "A required field is missing")
        minutes, codes = study["estimated_completion_time"], study["completion_codes"]
        require(isinstance(study["reward"], int), "The reward is in cents")
        require(study["reward"] * 60 / minutes >= {"USD": 800, "GBP": 600}[self.currency], "The reward is too low")
        require(study.get("maximum_allowed_time", math.inf) >= 2 + 2 * minutes + 2 * minutes**0.5, "Too little time")
        require(len({each["code"] for each in codes}) == len(codes), "Codes must differ")
        returns = [action for each in codes for action in each["actions"] if action["action"] == "REQUEST_RETURN"]
        require(all(each.get("return_reason") for each in returns), "A return needs a reason")
        return study | {"is_external_study_url_secure": self.can_sign and study.get("is_external_study_url_secure")}

    def _create(self, body):
        key = self._new_id()
        self.studies[key] = self._checked({"project": "oldest"} | body | {"id": key, "status": "UNPUBLISHED"})
        return 201, self.studies[key]

    def _change(self, key, body):
        study = self._study(key)
        if study["status"] != "UNPUBLISHED":
            require(body.keys() <= {"total_available_places", "submissions_config"}, "That cannot change any more")
            added = (
                body.get("total_available_places", study["total_available_places"]) - study["total_available_places"]
            )
            require(added >= 0, "Places can only rise")
            self._charge(with_fees(added * study["reward"]))
            body |= {"status": "ACTIVE"} if added and study["status"] != "PAUSED" else {}
        study |= self._checked(study | body)
        return study

    def _move_study(self, key, body):
        study = self._study(key)
        before, after = {
            "PUBLISH": (["UNPUBLISHED"], "ACTIVE"),
            "CANCEL_PUBLISH": (["SCHEDULED"], "UNPUBLISHED"),
            "PAUSE": (["ACTIVE"], "PAUSED"),
            "START": (["PAUSED"], "ACTIVE"),
            "STOP": (["ACTIVE", "PAUSED"], "COMPLETED"),
        }[body["action"]]
        require(study["status"] in before, f"A study that is {study['status']} cannot {body['action']}")
        if body["action"] == "PUBLISH":
            self._charge(self._cost(study))
        study["status"] = after
        return study

    def _spending(self, key, _):
        approved = sum(each["status"] == "APPROVED" for each in self._in(key, with_children=True))
        parts = {"rewards": approved * self._study(key)["reward"], "bonuses": self.paid.total()}
        return {
            name: {"rewards": {"amount": cents}, "fees": {"amount": with_fees(cents) - cents}, "tax": {"amount": 0}}
            for name, cents in parts.items()
        }

    def _demographics(self, key, body):
        require(body == {"filters": []}, "Only two filtered exports are allowed")
        rows = [f"{each['id']},{each['participant_id']},{each.get('traits', ',,')}" for each in self._in(key)]
        return "\r\n".join(["Submission id,Participant id,Age,Sex,Country of residence", *rows]).encode()

    def _list_submissions(self, query):
        names = ("id", "participant_id", "status", "study_code", "return_requested")
        return self._page([{name: each[name] for name in names} for each in self._in(query["study"])], query)

    def _submission(self, key, _):
        require(key in self.submissions, "Not found", 404)
        found = self.submissions[key]
        return {
            **{name: found[name] for name in ("id", "status", "bonus_payments")},
            **{"participant": found["participant_id"], "entered_code": found["study_code"], "study_id": found["study"]},
            "parent_study_id": self.studies[found["study"]].get("parent"),
        }

    def _approve_many(self, body):
        found = [self.submissions[key] for key in body["submission_ids"]]
        require(0 < len(found) <= 1_000, "Send up to 1,000")
        require(all(each["status"] in ("AWAITING REVIEW", "APPROVED") for each in found), "Not awaiting review")
        self._soon(lambda: [each.update(status="APPROVED") for each in found])
        return "The request to bulk approve has been made successfully."

    def _move_submission(self, key, body):
        found, status = self.submissions[key], {"APPROVE": "APPROVED", "REJECT": "REJECTED"}[body["action"]]
        require(found["status"] in (status, "AWAITING REVIEW", "TIMED-OUT", "RETURNED"), f"{key} is {found['status']}")
        if status == "REJECTED":
            require(len(body["message"]) >= 100 and body["rejection_category"] in CATEGORIES, "Explain the rejection")
        found.update(body, status=status)
        return self._submission(key, None)

    def _ask_to_return(self, key, body):
        require(body["request_return_reasons"], "Give a reason")
        self.submissions[key]["return_requested"] = "2030-01-01T00:00:00Z"
        return self._submission(key, None)

    def _prepare_bonuses(self, body):
        known = {each[name]: each for each in self._in(body["study_id"]) for name in ("id", "participant_id")}
        lines = [line.split(",") for line in body["csv_bonuses"].splitlines()]
        require(0 < len(lines) <= 200, "Send up to 200")
        for key, _ in lines:
            require(key in known, f"{key} did not take part in this study")
        key = self._new_id()
        self.batches[key] = [(known[who], int(Decimal(dollars) * 100)) for who, dollars in lines]
        amount = sum(cents for _, cents in self.batches[key])
        return 201, {"id": key, "amount": amount, "total_amount": with_fees(amount)}

    def _pay_bonuses(self, key, _):
        self._charge(with_fees(sum(cents for _, cents in self.batches[key])))
        for submission, cents in self.batches[key]:
            self.paid[submission["participant_id"]] += cents
            self._soon(lambda submission=submission, cents=cents: submission["bonus_payments"].append(cents))
        return 202, "Bonus payment request received."
