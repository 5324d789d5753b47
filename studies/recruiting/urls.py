from oracle.platform.routes import for_admins, for_members, for_researchers
from studies.models import Invitation, Study
from studies.recruiting import views
from studies.recruiting.prolific import views as prolific

urlpatterns = [
    for_members("studies/<int:pk>/raters/", views.raters, "study-raters", Study),
    for_members("studies/<int:pk>/raters/<int:number>/", views.rater, "study-rater", Study),
    for_researchers("studies/<int:pk>/recruiting/", views.recruiting, "study-recruiting", Study),
    for_researchers("studies/<int:pk>/invitations.csv", views.invitation_links, "study-invitations", Study),
    for_researchers("studies/invitations/<int:pk>/revoke/", views.revoke, "invitation-revoke", Invitation),
    for_admins("studies/<int:pk>/pay/<slug:name>/", views.pay_list, "study-pay", Study),
    for_researchers("studies/<int:pk>/ledger/", views.show_ledger, "study-ledger", Study),
    for_admins("studies/<int:pk>/ledger/take/", views.take_list, "study-take-list", Study),
    for_admins("studies/<int:pk>/ledger/<int:number>/", views.batch, "study-batch", Study),
    for_admins("studies/<int:pk>/ledger/<int:number>/list/", views.batch_list, "study-batch-list", Study),
    for_admins("team/prolific/", prolific.token, "prolific-token"),
    for_researchers("studies/<int:pk>/prolific/", prolific.overview, "study-prolific", Study),
    for_researchers("studies/<int:pk>/prolific/draft/", prolific.draft, "prolific-draft", Study),
    for_researchers("studies/<int:pk>/prolific/sync/", prolific.sync, "prolific-sync", Study),
    for_admins("studies/<int:pk>/prolific/publish/", prolific.publish, "prolific-publish", Study),
    for_admins("studies/<int:pk>/prolific/budget/", prolific.budget, "prolific-budget", Study),
    for_admins("studies/<int:pk>/prolific/pay/", prolific.pay, "prolific-pay", Study),
    for_admins("studies/<int:pk>/prolific/demographics/", prolific.demographics, "prolific-demographics", Study),
    for_admins("studies/<int:pk>/prolific/<int:submission>/<slug:action>/", prolific.decide, "prolific-decide", Study),
]
