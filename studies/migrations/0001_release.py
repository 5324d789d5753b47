import django.db.models.deletion
import oracle.models.fields
import studies.models.rating
import studies.models.study
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('oracle', '0001_release'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Arrivals',
            fields=[
                ('key', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('count', models.PositiveIntegerField()),
                ('until', models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name='PairSet',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=120)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('size', models.PositiveIntegerField(default=0)),
                ('columns', oracle.models.fields.JSONText(default=list)),
                ('warnings', oracle.models.fields.JSONText(default=list)),
                ('created_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='pair_set', to='oracle.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='oracle.project')),
            ],
            options={
                'ordering': ['-pk'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='OutsidePair',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.TextField()),
                ('source', models.TextField()),
                ('label', models.TextField(blank=True)),
                ('model', models.TextField(blank=True)),
                ('family', models.TextField(blank=True)),
                ('mutation', models.TextField(blank=True)),
                ('files', oracle.models.fields.JSONText()),
                ('numbers', oracle.models.fields.JSONText()),
                ('pair_set', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='pairs', to='studies.pairset')),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='RatingSet',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=120)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('options', oracle.models.fields.JSONText()),
                ('about', oracle.models.fields.JSONText(null=True)),
                ('columns', oracle.models.fields.JSONText(default=list)),
                ('metrics', oracle.models.fields.JSONText(default=list)),
                ('created_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='rating_set', to='oracle.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='oracle.project')),
            ],
            options={
                'ordering': ['-pk'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Study',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=120)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('state', models.CharField(choices=[('draft', 'Draft'), ('open', 'Open'), ('paused', 'Paused'), ('closed', 'Closed')], default='draft', max_length=10)),
                ('link', models.CharField(default=studies.models.study.new_token, max_length=32, unique=True)),
                ('simulated', models.BooleanField(default=False)),
                ('stored_design', oracle.models.fields.JSONText()),
                ('frozen_wording', oracle.models.fields.JSONText(default=dict)),
                ('explanation', oracle.models.fields.JSONText(null=True)),
                ('pairs', models.PositiveIntegerField(default=0)),
                ('sample', oracle.models.fields.JSONText(default=dict)),
                ('rounds', models.PositiveIntegerField(default=0)),
                ('stop', oracle.models.fields.JSONText(default=dict)),
                ('created_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('job', models.OneToOneField(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='study', to='oracle.job')),
                ('project', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='oracle.project')),
            ],
            options={
                'verbose_name_plural': 'studies',
                'ordering': ['-pk'],
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Source',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('pair_set', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='sources', to='studies.pairset')),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='sources', to='oracle.run')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sources', to='studies.study')),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='Rater',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('origin', models.CharField(choices=[('person', 'Person'), ('simulated', 'Simulated'), ('preview', 'Preview')], max_length=10)),
                ('number', models.PositiveIntegerField()),
                ('token', models.CharField(default=studies.models.study.new_token, max_length=32, unique=True)),
                ('identity', models.CharField(max_length=120)),
                ('panel_id', models.CharField(blank=True, max_length=100)),
                ('submission_id', models.CharField(blank=True, max_length=100)),
                ('code', models.CharField(default=studies.models.rating.new_code, max_length=10)),
                ('stage', models.CharField(choices=[('instructions', 'Instructions'), ('rating', 'Rating'), ('closing', 'Closing'), ('ended', 'Ended')], default='instructions', max_length=12)),
                ('ending', models.CharField(blank=True, choices=[('completed', 'Completed'), ('practice', 'Failed practice'), ('device', 'Unfit device'), ('no_room', 'Nothing left to rate'), ('withdrawn', 'Withdrew')], max_length=10)),
                ('blocks', models.PositiveSmallIntegerField(default=0)),
                ('blocks_done', models.PositiveSmallIntegerField(default=0)),
                ('own_cap', models.PositiveSmallIntegerField(null=True)),
                ('leased_until', models.DateTimeField(null=True)),
                ('stored_conduct', oracle.models.fields.JSONText(default=dict)),
                ('closing_answers', oracle.models.fields.JSONText(null=True)),
                ('failed_checks', models.BooleanField(default=False)),
                ('overruled', models.CharField(blank=True, max_length=8)),
                ('overrule_reason', models.TextField(blank=True)),
                ('excluded', models.BooleanField(default=False)),
                ('pay_refusal', models.TextField(blank=True)),
                ('bonus', models.DecimalField(decimal_places=2, default=0, max_digits=9)),
                ('joined_at', models.DateTimeField(auto_now_add=True)),
                ('seen_at', models.DateTimeField(auto_now_add=True)),
                ('completed_at', models.DateTimeField(null=True)),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='raters', to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='LogEntry',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(auto_now_add=True)),
                ('by', models.CharField(blank=True, max_length=150)),
                ('text', models.TextField()),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='log', to='studies.study')),
            ],
            options={
                'ordering': ['-pk'],
            },
        ),
        migrations.CreateModel(
            name='Item',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('name', models.TextField()),
                ('source', models.TextField()),
                ('label', models.TextField()),
                ('model', models.TextField()),
                ('family', models.TextField()),
                ('mutation', models.TextField()),
                ('numbers', oracle.models.fields.JSONText()),
                ('value', models.FloatField()),
                ('likeness', models.FloatField()),
                ('stratum', models.PositiveIntegerField()),
                ('planned', models.BooleanField()),
                ('unshowable', models.BooleanField(default=False)),
                ('pair', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='oracle.pair')),
                ('outside', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='studies.outsidepair')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='items', to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='Invitation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('token', models.CharField(default=studies.models.study.new_token, max_length=32, unique=True)),
                ('label', models.CharField(blank=True, max_length=200)),
                ('rater', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='invitation', to='studies.rater')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='invitations', to='studies.study')),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='Trial',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField()),
                ('practice', models.BooleanField(default=False)),
                ('block', models.PositiveSmallIntegerField()),
                ('kind', models.CharField(choices=[('pair', 'pair'), ('identical', 'identical'), ('disjoint', 'disjoint'), ('repeat', 'repeat'), ('instructed', 'instructed'), ('obvious', 'obvious'), ('alike', 'alike')], max_length=10)),
                ('swapped', models.BooleanField()),
                ('expected', models.CharField(blank=True, choices=[('yes', 'yes'), ('no', 'no'), ('not_sure', 'not_sure'), ('left', 'left'), ('right', 'right')], max_length=10)),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('answered', 'Answered'), ('void', 'Void'), ('dropped', 'Dropped')], default='pending', max_length=10)),
                ('exposed_at', models.DateTimeField(null=True)),
                ('response', models.CharField(blank=True, choices=[('yes', 'yes'), ('no', 'no'), ('not_sure', 'not_sure'), ('left', 'left'), ('right', 'right')], max_length=10)),
                ('choice', models.CharField(blank=True, choices=[('no', 'no'), ('not_sure', 'not_sure'), ('yes', 'yes')], max_length=10)),
                ('passed', models.BooleanField(null=True)),
                ('reported', oracle.models.fields.JSONText(default=dict)),
                ('answered_at', models.DateTimeField(null=True)),
                ('item', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='trials', to='studies.item')),
                ('rater', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='trials', to='studies.rater')),
            ],
        ),
        migrations.CreateModel(
            name='Place',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('seat', models.PositiveSmallIntegerField()),
                ('swapped', models.BooleanField()),
                ('item', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='places', to='studies.item')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='places', to='studies.study')),
                ('trial', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.SET_NULL, related_query_name='place', to='studies.trial')),
            ],
        ),
        migrations.AddIndex(
            model_name='rater',
            index=models.Index(fields=['study', 'leased_until'], name='studies_rat_study_i_a6a7ba_idx'),
        ),
        migrations.AddConstraint(
            model_name='rater',
            constraint=models.UniqueConstraint(fields=('study', 'identity'), name='one_rater_with_an_identity'),
        ),
        migrations.AddConstraint(
            model_name='rater',
            constraint=models.UniqueConstraint(fields=('study', 'origin', 'number'), name='one_rater_with_a_number'),
        ),
        migrations.AddConstraint(
            model_name='item',
            constraint=models.UniqueConstraint(fields=('study', 'number'), name='one_item_with_a_number'),
        ),
        migrations.AddConstraint(
            model_name='trial',
            constraint=models.UniqueConstraint(fields=('rater', 'number'), name='one_trial_with_a_number'),
        ),
        migrations.AddConstraint(
            model_name='trial',
            constraint=models.UniqueConstraint(condition=models.Q(('kind', 'pair')), fields=('rater', 'item'), name='a_pair_once_for_a_rater'),
        ),
        migrations.AddIndex(
            model_name='place',
            index=models.Index(condition=models.Q(('trial', None)), fields=['study', 'item', 'seat'], name='free_places'),
        ),
        migrations.AddConstraint(
            model_name='place',
            constraint=models.UniqueConstraint(fields=('item', 'seat'), name='one_place_on_a_seat'),
        ),
        migrations.AddConstraint(
            model_name='place',
            constraint=models.UniqueConstraint(condition=models.Q(('trial__isnull', False)), fields=('trial',), name='one_place_for_a_trial'),
        ),
    ]
