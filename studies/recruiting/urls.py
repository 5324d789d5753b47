from oracle.platform.routes import for_admins, for_members, for_researchers
from studies.models import Invitation, Study
from studies.recruiting import views

urlpatterns = [
    for_members("studies/<int:pk>/raters/", views.raters, "study-raters", Study),
    for_members("studies/<int:pk>/raters/<int:number>/", views.rater, "study-rater", Study),
    for_researchers("studies/<int:pk>/recruiting/", views.recruiting, "study-recruiting", Study),
    for_researchers("studies/<int:pk>/invitations.csv", views.invitation_links, "study-invitations", Study),
    for_researchers("studies/invitations/<int:pk>/revoke/", views.revoke, "invitation-revoke", Invitation),
    for_admins("studies/<int:pk>/pay/<slug:name>/", views.pay_list, "study-pay", Study),
]
