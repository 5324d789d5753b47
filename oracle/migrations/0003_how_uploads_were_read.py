from typing import Any

import oracle.models.fields
from django.db import migrations


def keep_tables_as_they_were_read(apps: Any, schema_editor: Any) -> None:
    """A table is read anew for each use, and the models trained on it need the features that it had."""
    tables = apps.get_model('oracle', 'FeatureTable')._base_manager.using(schema_editor.connection.alias)
    for table in tables.filter(summary__isnull=False):
        tables.filter(pk=table.pk).update(options=table.options | {'keeps_ids': True, 'decimal': 'either'})


class Migration(migrations.Migration):

    dependencies = [
        ('oracle', '0002_confirmed_defects'),
    ]

    operations = [
        migrations.AddField(
            model_name='dataset',
            name='options',
            field=oracle.models.fields.JSONText(default=dict),
        ),
        migrations.AddField(
            model_name='dataset',
            name='reading',
            field=oracle.models.fields.JSONText(null=True),
        ),
        migrations.AddField(
            model_name='featuretable',
            name='reading',
            field=oracle.models.fields.JSONText(null=True),
        ),
        migrations.AddField(
            model_name='run',
            name='stored_label_check',
            field=oracle.models.fields.JSONText(null=True),
        ),
        migrations.AddField(
            model_name='storedmodel',
            name='options',
            field=oracle.models.fields.JSONText(default=dict),
        ),
        migrations.AddField(
            model_name='storedmodel',
            name='reading',
            field=oracle.models.fields.JSONText(null=True),
        ),
        migrations.AlterField(
            model_name='featuretable',
            name='options',
            field=oracle.models.fields.JSONText(default=dict),
        ),
        migrations.RunPython(keep_tables_as_they_were_read, migrations.RunPython.noop),
    ]
