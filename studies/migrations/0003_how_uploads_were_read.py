import oracle.models.fields
from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('studies', '0002_nested_practice'),
    ]

    operations = [
        migrations.AddField(
            model_name='pairset',
            name='options',
            field=oracle.models.fields.JSONText(default=dict),
        ),
        migrations.AddField(
            model_name='pairset',
            name='reading',
            field=oracle.models.fields.JSONText(null=True),
        ),
        migrations.AddField(
            model_name='ratingset',
            name='reading',
            field=oracle.models.fields.JSONText(null=True),
        ),
        migrations.AlterField(
            model_name='ratingset',
            name='options',
            field=oracle.models.fields.JSONText(default=dict),
        ),
    ]
