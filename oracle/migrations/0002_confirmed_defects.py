import oracle.models.fields
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('oracle', '0001_release'),
    ]

    operations = [
        migrations.AddField(
            model_name='pair',
            name='confirmed',
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name='pair',
            name='stored_reliance',
            field=oracle.models.fields.JSONText(null=True),
        ),
        migrations.AddField(
            model_name='run',
            name='stored_cutoff',
            field=oracle.models.fields.JSONText(null=True),
        ),
    ]
