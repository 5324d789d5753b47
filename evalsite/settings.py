"""Every setting that users may change is an environment variable that starts with SIGHTJURY_."""

from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ

from evalsite import datadir
from oracle.core.limits import MAX_UPLOAD_FILES

django_stubs_ext.monkeypatch()  # lets forms be subscripted with their model, for the type checker

env = environ.Env()
env.prefix = "SIGHTJURY_"

DATA_DIR = datadir.current()
_PACKAGE = Path(__file__).parent
# A wheel carries templates and static files inside this package; a checkout has them beside it.
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

SECRET_KEY: str = env.str("SECRET_KEY", default="") or datadir.read_secret(DATA_DIR)
DEBUG: bool = env.bool("DEBUG", default=False)
DEVICE: str = env.str("DEVICE", default="auto")
JOB_LEASE_SECONDS: float = env.float("JOB_LEASE_SECONDS", default=30)
RATER_LEASE_SECONDS: float = env.float("RATER_LEASE_SECONDS", default=20 * 60)
PROLIFIC_KEYS_URL: str = env.str("PROLIFIC_KEYS_URL", default="https://api.prolific.com/.well-known/study/jwks.json")
PROLIFIC_COMPLETION_URL: str = env.str(
    "PROLIFIC_COMPLETION_URL", default="https://app.prolific.com/submissions/complete"
)

PUBLIC_URL: str = env.str("PUBLIC_URL", default="").rstrip("/")
ALLOWED_HOSTS: list[str] = ["localhost", "127.0.0.1", "[::1]", *env.list("ALLOWED_HOSTS", default=[])]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_htmx",
    "evalsite",
    "oracle",
    "studies",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "evalsite.uploads.refuse_large_requests",
    # Every view needs a sign-in unless it says otherwise. This comes before anything reads a request's body.
    "evalsite.accounts.SignInRequiredMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "evalsite.urls"
WSGI_APPLICATION = "evalsite.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "OPTIONS": {
            "builtins": ["django.templatetags.static", "oracle.templatetags.figures"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA_DIR / "sightjury.sqlite3",
        "CONN_MAX_AGE": None,
        # IMMEDIATE makes writers queue at the start of a transaction, where waiting is possible, and not fail later.
        # Secure deletion overwrites a withdrawn rater's answers, which would otherwise linger in free pages.
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
        },
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

MEDIA_ROOT = DATA_DIR / "files"
STORAGES = {
    "default": {"BACKEND": "oracle.storage.AtomicStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
DATA_UPLOAD_MAX_NUMBER_FILES = MAX_UPLOAD_FILES
FILE_UPLOAD_TEMP_DIR = DATA_DIR / "incoming"  # the system's temporary folder is often in memory

CSRF_FAILURE_VIEW = "evalsite.views.stale_form"
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign-in"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "blob:", "data:"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}
REST_FRAMEWORK = {
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
}

CELERY_BROKER_URL = "filesystem://localhost"
CELERY_BROKER_TRANSPORT = "evalsite.broker:Transport"
CELERY_BROKER_TRANSPORT_OPTIONS = {
    **dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(DATA_DIR / "broker")),
    "polling_interval": 0.2,
}
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False

USE_I18N = False
TIME_ZONE: str = env.str("TIME_ZONE", default="UTC")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "huggingface_hub": {"level": "ERROR"}},
}
