import oracle.models.fields
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('oracle', '0003_how_uploads_were_read'),
    ]

    operations = [
        migrations.AddField(
            model_name='run',
            name='stored_unfinished',
            field=oracle.models.fields.JSONText(null=True),
        ),
        migrations.AlterField(
            model_name='pair',
            name='mutation',
            field=models.CharField(max_length=64),
        ),
    ]
