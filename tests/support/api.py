"""Calling the API as a signed-in test client."""

from tests.support.published_schema import assert_as_published
from tests.support.rows import work


def call(client, method, path, body=None, *, status=None, files=False):
    options = {} if files else {"content_type": "application/json"}
    response = getattr(client, method)(f"/api/v1/{path}", body, **options)
    assert response.status_code == status if status else response.status_code < 300, response.getvalue()
    if response.get("Content-Type") != "application/json" or response.streaming:
        return response
    assert_as_published(method, response)
    return response.json()


def get(client, path, **options):
    return call(client, "get", path, files=True, **options)


def made(client, path, body=None, **options):
    """Posts, and does the job that follows."""
    thing = call(client, "post", path, body or {}, **options)
    work()
    if thing.get("job"):
        job = get(client, f"jobs/{thing['job']['id']}/")
        assert job["state"] == "done", job["error"]
    return thing
