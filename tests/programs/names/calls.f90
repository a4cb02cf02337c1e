module solver
  implicit none
  interface
    subroutine mark() bind(c)
    end subroutine
  end interface
contains
  subroutine step()
    call mark() ! in solver::step
  end subroutine
end module

subroutine outside()
  use solver
  call mark() ! in outside
end subroutine

program model
  use solver
  call mark() ! in model
  call step()
  call outside()
  call helper()
contains
  subroutine helper()
    call mark() ! in model::helper
  end subroutine
end program
