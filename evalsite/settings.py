"""This module holds Django's settings. Each one that users may change is read from a SIGHTJURY_ variable."""

from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext

from evalsite.config import backends, datadir, variables
from evalsite.serving.processes import ALL_QUEUES
from oracle.core.readers.limits import MAX_UPLOAD_FILES

django_stubs_ext.monkeypatch()  # lets forms be subscripted with their model, for the type checker

DATA_DIR = datadir.current()
_PACKAGE = Path(__file__).parent
# A wheel carries templates and static files inside this package; a checkout has them beside it.
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

SECRET_KEY: str = variables.text("SECRET_KEY") or datadir.read_secret(DATA_DIR)
DEBUG: bool = variables.is_on("DEBUG")
DEVICE: str = variables.device("DEVICE")
QUEUES: list[str] = variables.listed("QUEUES", ALL_QUEUES)
WORKER_NICENESS: int = int(variables.number("WORKER_NICENESS", 10, high=19))
DATABASE_URL: str = variables.text("DATABASE_URL")
BROKER_URL: str = variables.text("BROKER_URL")
S3_BUCKET: str = variables.text("S3_BUCKET")
S3_SECRET_KEY: str = variables.text("S3_SECRET_KEY")
DISK_RESERVE_MB: float = variables.number("DISK_RESERVE_MB", 200)
JOINS_PER_ADDRESS: int = int(variables.number("JOINS_PER_ADDRESS", 500, low=1))  # to one study in ten minutes
JOB_LEASE_SECONDS: float = variables.number("JOB_LEASE_SECONDS", 30, low=1)
PAGE_WAIT_SECONDS: float = variables.number("PAGE_WAIT_SECONDS", 2.5)
RATER_LEASE_SECONDS: float = variables.number("RATER_LEASE_SECONDS", 20 * 60, low=1)
PROLIFIC_KEYS_URL: str = variables.address_or_none(
    "PROLIFIC_KEYS_URL", "https://api.prolific.com/.well-known/study/jwks.json"
)
PROLIFIC_COMPLETION_URL: str = variables.address_or_none(
    "PROLIFIC_COMPLETION_URL", "https://app.prolific.com/submissions/complete"
)
PROLIFIC_API_URL: str = variables.address_or_none("PROLIFIC_API_URL", "https://api.prolific.com/api/v1/")
PROLIFIC_TOKEN: str = variables.text("PROLIFIC_TOKEN")
PROLIFIC_POLL_SECONDS: float = variables.number("PROLIFIC_POLL_SECONDS", 60, low=1)
PROLIFIC_SETTLE_SECONDS: float = variables.number("PROLIFIC_SETTLE_SECONDS", 15 * 60)

PUBLIC_URL: str = variables.site_address("PUBLIC_URL")
ALLOWED_HOSTS: list[str] = ["localhost", "127.0.0.1", "[::1]", *variables.listed("ALLOWED_HOSTS")]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
_HSTS_SECONDS = int(variables.number("HSTS_SECONDS", 365 * 24 * 3600))
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT, SECURE_SSL_HOST = True, urlsplit(PUBLIC_URL).netloc
    SECURE_HSTS_SECONDS = _HSTS_SECONDS
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = bool(SECURE_HSTS_SECONDS)
PROXIES: int = int(variables.number("PROXIES", int(PUBLIC_URL.startswith("https:")), high=10))

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "evalsite",
    "oracle",
    "studies",
]
MIDDLEWARE = [
    "evalsite.http.logs.tag_requests",
    "evalsite.http.health.answer_probes",
    "evalsite.http.turns.take_turns",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "evalsite.http.fragments.keep_fragments_apart",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "evalsite.teams.access.read_token",
    "evalsite.http.uploads.refuse_large_requests",
    # This comes before anything reads a request's body.
    "evalsite.teams.access.AccessMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
    "evalsite.http.refusals.RefusalMiddleware",
]
ROOT_URLCONF = "evalsite.urls"
WSGI_APPLICATION = "evalsite.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["django.templatetags.static", "oracle.templatetags.figures"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "evalsite.teams.access.about_the_member",
            ],
        },
    }
]

DATABASES = {"default": backends.database(DATABASE_URL, DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

MEDIA_ROOT = DATA_DIR / "files"
STORAGES = {
    "default": backends.files(
        S3_BUCKET,
        endpoint=variables.text("S3_ENDPOINT"),
        region=variables.text("S3_REGION", "us-east-1"),
        access_key=variables.text("S3_ACCESS_KEY"),
        secret_key=S3_SECRET_KEY,
    ),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
DATA_UPLOAD_MAX_NUMBER_FILES = MAX_UPLOAD_FILES
FILE_UPLOAD_TEMP_DIR = DATA_DIR / "incoming"  # the system's temporary folder is often in memory

CSRF_FAILURE_VIEW = "evalsite.http.errors.stale_form"
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign-in"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
# Lock out one name at one address, and only for a while, so that a stranger cannot lock out an account or a campus.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT, AXES_COOLOFF_TIME = 8, timedelta(minutes=15)
AXES_RESET_ON_SUCCESS, AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = True, False
AXES_DISABLE_ACCESS_LOG, AXES_ENABLE_ADMIN, AXES_VERBOSE = True, False, False
AXES_CLIENT_IP_CALLABLE = "oracle.platform.addresses.client_address"
AXES_LOCKOUT_CALLABLE = "evalsite.http.errors.locked_out"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "blob:", "data:"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}
REST_FRAMEWORK = {
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_SCHEMA_CLASS": "oracle.platform.api.schema.Schema",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Sightjury",
    "VERSION": "1",
    "DESCRIPTION": "Make a token under API in the site's menu, and send it as `Authorization: Bearer TOKEN`.",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": [],
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "/static/mark.svg",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "docExpansion": "none", "validatorUrl": None},
}

CELERY_BROKER_URL, CELERY_BROKER_TRANSPORT, CELERY_BROKER_TRANSPORT_OPTIONS = backends.broker(BROKER_URL, DATA_DIR)
CELERY_BROKER_CONNECTION_MAX_RETRIES = None  # a worker waits for its broker for as long as it takes
CELERY_BROKER_HEARTBEAT = 0  # a solo worker cannot send heartbeats while it works
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False

USE_I18N = False
TIME_ZONE: str = variables.time_zone("TIME_ZONE")
LOG_LEVEL: str = variables.choice("LOG_LEVEL", "WARNING", ("DEBUG", "INFO", "WARNING", "ERROR"))
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "evalsite.http.logs.Formatter",
            "format": "{asctime} {levelname} [{tag}] {name}: {message}",
            "style": "{",
        }
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        **{name: {"level": LOG_LEVEL} for name in ("sightjury", "evalsite", "oracle", "studies")},
        # axes would log whatever was typed as the user name, which is sometimes a password.
        **{name: {"handlers": [], "level": "ERROR"} for name in ("django", "huggingface_hub", "axes")},
    },
}
