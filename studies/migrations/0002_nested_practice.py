from typing import Any

from django.db import migrations, models


def keep_the_plain_display(apps: Any, editor: Any) -> None:
    """Write down what existing studies show raters, since the settings that now choose it have other defaults."""
    studies = apps.get_model('studies', 'Study')._base_manager.using(editor.connection.alias)
    for pk, design in list(studies.values_list('pk', 'stored_design')):
        design['task'] = {**design.get('task', {}), 'background': 'grey', 'explain_nested': False}
        studies.filter(pk=pk).update(stored_design=design)


class Migration(migrations.Migration):

    dependencies = [
        ('studies', '0001_release'),
    ]

    operations = [
        migrations.AlterField(
            model_name='trial',
            name='kind',
            field=models.CharField(choices=[('pair', 'pair'), ('identical', 'identical'), ('disjoint', 'disjoint'), ('repeat', 'repeat'), ('instructed', 'instructed'), ('obvious', 'obvious'), ('alike', 'alike'), ('nested', 'nested')], max_length=10),
        ),
        migrations.RunPython(keep_the_plain_display, migrations.RunPython.noop),
    ]
