from django.conf import settings
from django.db import models


class Named(models.Model):
    """Something that a researcher makes and names."""

    name = models.CharField(max_length=120)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> str:
        """Where its files are kept in storage."""
        return f"{self._meta.model_name}s/{self.pk}"
